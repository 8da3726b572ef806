import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from distributed import Client, LocalCluster

import assayline
from tests.broker import free_port, wait_until
from tests.mixtures import as_spectra, mixtures
from trainer import cluster


def test_a_cluster_that_loses_a_worker_gives_the_local_model():
    rows, amount = mixtures(40)
    spectra = as_spectra(rows, fat=amount)
    with joblib.parallel_config(n_jobs=2):
        local = assayline.train(spectra, "fat").model
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with LocalCluster(n_workers=0, processes=False, **loopback) as scheduler:
        address = scheduler.scheduler_address
        start = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads=1"]
        start += ["--host=127.0.0.1", "--no-nanny", "--no-dashboard"]
        start += ["--dashboard-address=127.0.0.1:0"]
        workers = [
            subprocess.Popen([*start, f"--name={name}"], stderr=subprocess.DEVNULL)
            for name in ("doomed", "survivor")
        ]

        def kill_one_midway():
            states = list(scheduler.scheduler.workers.values())
            doomed = next(state for state in states if state.name == "doomed")
            wait_until(lambda: doomed.processing, "a job on the worker", timeout=120)
            workers[0].kill()

        try:
            with Client(address) as client:
                client.wait_for_workers(2, timeout=120)
            with ThreadPoolExecutor() as pool, assayline.on_cluster(address):
                killing = pool.submit(kill_one_midway)
                remote = assayline.train(spectra, "fat").model
                assert killing.done() and killing.exception() is None
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert remote.content == local.content


def test_an_absent_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.3)
    address = f"tcp://127.0.0.1:{free_port()}"
    with pytest.raises(assayline.InputError, match=address), assayline.on_cluster(address):
        pass
