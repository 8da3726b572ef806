// Whether what the page shows is live, and the banner when it is not.

import { show } from "./dom.js";
import { moment } from "./format.js";
import { get, poll, Refusal } from "./server.js";

const PAUSE_MS = 250;
let lastAnswer = Date.now();

/** Keep `draw` supplied with the live state at `url`. */
export function follow(url, signal, draw) {
  return poll(signal, PAUSE_MS, async () => {
    let state;
    try {
      state = await get(url);
    } catch (error) {
      const lost = `No answer from the dashboard since ${moment(lastAnswer)}. These figures are stale.`;
      if (!signal.aborted) mark("Not live", error instanceof Refusal ? error.message : lost);
      return;
    }
    if (signal.aborted) return;
    lastAnswer = Date.now();
    const { broker_problem, storage_problem, has_password } = state.link;
    if (broker_problem) mark("No broker", `${broker_problem} These figures are stale.`);
    else mark(null, storage_problem);
    document.getElementById("sign-out").hidden = !has_password;
    draw(state);
  });
}

function mark(cut, banner) {
  document.body.classList.toggle("cut-off", cut !== null);
  show(document.getElementById("link"), cut ? `✕ ${cut}` : "● Live");
  const outage = document.getElementById("outage");
  outage.hidden = !banner;
  show(outage, banner);
}
