"""The station's side of a push: it obeys a signed order whole, or changes nothing."""

import logging
import secrets
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from edge_agent.install.orders import AskChallenge, Order, split, unpack
from edge_agent.install.public_key import PublicKey
from edge_agent.install.settings import InstallSettings
from edge_agent.install.shelf import Install, Placed, Shelf, extended, in_force, without
from edge_agent.install.vetting import require_same_meaning, vetted_model
from edge_agent.journal import Journal
from edge_agent.messages import Reply
from edge_agent.messages.requests import UNREADABLE, sender_of
from spectroscopy.errors import InputError, choices
from spectroscopy.model import Model

log = logging.getLogger(__name__)

Prepare = Callable[[str, list[Model]], Callable[[], None]]
"""Builds a product with these models, or raises InputError. Its result makes that product live."""

CHALLENGE_S = 300
_OPEN_CHALLENGES = 256


class Installer:
    def __init__(
        self, name: str, settings: InstallSettings, state_dir: Path, journal: Journal
    ) -> None:
        self._name, self._settings, self._journal = name, settings, journal
        self._keys = []
        for number, text in enumerate(settings.keys, 1):
            try:
                self._keys.append(PublicKey.parse(text.strip()))
            except ValueError:  # not repeated in the message: it may be a private key
                raise InputError(
                    f"Key {number} under [install] is not a public key. Paste the text, beginning "
                    "'ed25519:', that `assayline push --show-key FILE` prints."
                ) from None
        self._shelf = Shelf(state_dir / "models")
        self._filed: dict[str, list[Model]] = {}
        self._running: dict[str, list[Model]] = {}
        self._challenges: dict[str, float] = {}

    def models(self, product: str, filed: Sequence[Model]) -> list[Model]:
        """At start: the station file's models, with the installed ones laid over them.

        Where the file's model has changed since the install, that is the newer choice, and wins.
        """
        self._filed[product] = list(filed)
        for target, placed in in_force(self._shelf.history, product).items():
            if placed.over != self._filed_hash(product, target):
                self._shelf.save(without(self._shelf.history, product, target))
                log.warning("The station file's model for %s replaces the pushed one.", target)
                detail = {"product": product, "models": {target: placed.hash}}
                self._journal.log("install_superseded", detail)
        self._running[product] = self._chosen(self._shelf.history, product)
        return list(self._running[product])

    def serve(self, payload: bytes, prepare: Prepare) -> tuple[str, bytes] | None:
        """Handle a message on `model`. Returns the client and its reply, if it names one."""
        header, body = split(payload)
        client, request = sender_of(header)
        if client is None:
            return None
        try:
            reply = Reply(id=request, ok=True, message=self._obey(header, body, prepare))
        except (InputError, OSError) as error:
            reply = Reply(id=request, ok=False, message=str(error))
        return client, msgspec.json.encode(reply)

    def _obey(self, header: bytes, body: memoryview, prepare: Prepare) -> str:
        if not self._keys:
            raise InputError(
                "Remote install is off. Name a public key under [install] in the station file."
            )
        try:
            request = msgspec.json.decode(header, type=AskChallenge | Order)
        except UNREADABLE as error:
            raise InputError(f"The request is malformed: {error}.") from error
        if request.expires is not None and request.expires < time.time() * 1000:
            raise InputError("The request has expired.")
        if isinstance(request, AskChallenge):
            self._require_size(request.size)
            return self._challenge()
        self._require_size(len(body))
        signer = self._authenticate(request)
        try:
            if request.action == "rollback":
                return self._roll_back(request.product, signer, prepare)
            return self._install(request, unpack(request, body), signer, prepare)
        except InputError as error:
            # Only for signed orders: events are never pruned, so strangers must not add any.
            self._journal.log(f"{request.action}_refused", {"key": signer, "reason": str(error)})
            raise

    def _require_size(self, size: int) -> None:
        if size > self._settings.max_mb * 1e6:
            raise InputError(
                f"The push weighs {size / 1e6:.3g} MB, and the limit is {self._settings.max_mb:g}. "
                "Train a smaller model, or raise max_mb under [install]."
            )

    def _challenge(self) -> str:
        if len(self._challenges) >= _OPEN_CHALLENGES:
            del self._challenges[next(iter(self._challenges))]
        challenge = secrets.token_hex(16)
        self._challenges[challenge] = time.monotonic() + CHALLENGE_S
        return challenge

    def _authenticate(self, order: Order) -> str:
        signer = next((str(key) for key in self._keys if order.is_signed_by(key)), None)
        if signer is None:
            raise InputError(
                "The signature is not by a key that the station file names under [install]."
            )
        if order.station != self._name:
            raise InputError(f"The order is for station '{order.station}', not '{self._name}'.")
        if self._challenges.pop(order.challenge, 0) < time.monotonic():
            raise InputError("The order is old, or was already carried out. Push again.")
        return signer

    def _install(self, order: Order, contents: list[bytes], signer: str, prepare: Prepare) -> str:
        new = [vetted_model(c, e.name) for c, e in zip(contents, order.models, strict=True)]
        targets = {model.card.target for model in new}
        if not new or len(targets) < len(new):
            raise InputError(
                "A push must hold at least one model, and one for each target at most."
            )
        product = self._known(order.product) if order.product else self._product_for(targets)
        running = self._running[product]
        for model in new:
            require_same_meaning(model, running)
        placed = {
            model.card.target: Placed(model.hash, self._filed_hash(product, model.card.target))
            for model in new
            if model.hash not in {old.hash for old in running}
        }
        if not placed:
            return f"Nothing to do: {self._summary(product)}"
        new = [model for model in new if model.card.target in placed]
        history = extended(self._shelf.history, Install(product, placed))
        self._switch("install", product, history, new, signer, prepare)
        return f"Installed: {self._summary(product)}"

    def _roll_back(self, product: str | None, signer: str, prepare: Prepare) -> str:
        products = [self._known(product)] if product else self._filed
        history = list(self._shelf.history)
        own = [index for index, install in enumerate(history) if install.product in products]
        if not own:
            raise InputError("There is no install to roll back: the station file's models run.")
        undone = history.pop(own[-1])
        self._switch("rollback", undone.product, history, [], signer, prepare)
        return f"Rolled back: {self._summary(undone.product)}"

    def _switch(
        self,
        action: str,
        product: str,
        history: list[Install],
        new: list[Model],
        signer: str,
        prepare: Prepare,
    ) -> None:
        before, earlier = self._running[product], self._shelf.history
        models = self._chosen(history, product, [*before, *new])
        switch = prepare(product, list(models))
        self._shelf.save(history, new)
        try:
            switch()
        except BaseException:
            self._shelf.save(earlier)
            raise
        self._running[product] = models
        detail = {"product": product, "models": _hashes(models), "before": _hashes(before)}
        self._journal.log(action, detail | {"key": signer})
        self._shelf.sweep()

    def _chosen(
        self, history: Sequence[Install], product: str, loaded: Sequence[Model] = ()
    ) -> list[Model]:
        at_hand = {model.hash: model for model in loaded}
        installed = {
            target: at_hand.get(placed.hash) or self._shelf.load(placed.hash)
            for target, placed in in_force(history, product).items()
        }
        kept = [installed.pop(model.card.target, model) for model in self._filed[product]]
        return [*kept, *installed.values()]

    def _filed_hash(self, product: str, target: str) -> str | None:
        return _hashes(self._filed[product]).get(target)

    def _known(self, product: str) -> str:
        if product not in self._filed:
            raise InputError(f"There is no product '{product}'. {choices(product, self._filed)}")
        return product

    def _product_for(self, targets: set[str]) -> str:
        # Even a product that has this target may not be the one meant, if another is collecting.
        fitting = [
            product
            for product, models in self._running.items()
            if len(self._running) == 1 or not models or targets & _hashes(models).keys()
        ]
        if len(fitting) != 1:
            raise InputError(f"Say which product with --product: {', '.join(self._running)}.")
        return fitting[0]

    def _summary(self, product: str) -> str:
        running = [f"{t} ({h[:12]})" for t, h in _hashes(self._running[product]).items()]
        return f"{product} on {self._name} runs {', '.join(running) or 'no model, and collects'}."


def _hashes(models: Sequence[Model]) -> dict[str, str]:
    return {model.card.target: model.hash for model in models}
