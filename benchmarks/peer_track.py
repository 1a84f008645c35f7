"""Prints the seconds that Ultralytics' `track` takes on a video, once for each line of standard input.

python benchmarks/peer_track.py PEER.onnx VIDEO, in an environment of its own: Ultralytics is AGPL.
"""

import os
import sys
import time

os.environ.update(
    YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", ORT_DISABLE_TELEMETRY="1"
)

from ultralytics import YOLO

if __name__ == "__main__":
    model = YOLO(sys.argv[1], task="segment")
    next(warming := model.track(sys.argv[2], stream=True, verbose=False))  # start-up is left out
    warming.close()
    print("ready", flush=True)
    for _ in sys.stdin:
        start_s = time.perf_counter()
        for _result in model.track(sys.argv[2], stream=True, verbose=False):
            pass
        print(time.perf_counter() - start_s, flush=True)
