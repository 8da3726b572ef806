"""The script that people write: pyserial's readline, a scikit-learn pipeline, and paho.

It keeps no record, and gives no interval and no familiarity. It does get TCP_NODELAY, which most
such scripts lack. Arguments: the training table, the broker's port, a name, the serial port.
"""

import json
import socket
import sys
import time

import numpy as np
import paho.mqtt.client as paho
import serial
from chemotools.scatter import MultiplicativeScatterCorrection
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR


def main(table: str, broker_port: str, name: str, serial_port: str) -> None:
    cells = np.loadtxt(table, str, delimiter=",", skiprows=1)
    training = cells[cells[:, 1] != "test"]
    pipeline = make_pipeline(MultiplicativeScatterCorrection(), StandardScaler(), SVR(C=1000))
    pipeline.fit(training[:, 2:].astype(float), training[:, 0].astype(float))

    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.connect("127.0.0.1", int(broker_port))
    client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.loop_start()
    port = serial.Serial(serial_port, 115_200)
    client.publish(f"assayline/{name}/status", json.dumps({"state": "ready"}))
    for item, line in enumerate(iter(port.readline, b""), 1):
        spectrum = np.array([float(value) for value in line.split(b",")])
        fat = pipeline.predict(spectrum[None])[0]
        decision = {"item": item, "grade": "lean" if fat <= 15 else "regular", "time": time.time()}
        client.publish(f"assayline/{name}/decision", json.dumps(decision))


if __name__ == "__main__":
    main(*sys.argv[1:])
