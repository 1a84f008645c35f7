"""Ultralytics' ByteTrack and BoT-SORT at their default settings, on boxes from any detector.

Ultralytics is AGPL, so give it an environment of its own. Its trackers need only some of its dependencies,
and of torchvision only the version number, so that need not match torch.

python -m venv ../trackers
../trackers/bin/pip install -e . torch lap psutil pyyaml requests
../trackers/bin/pip install --no-deps ultralytics==8.4.190 torchvision
"""

import os
from collections.abc import Iterable

import numpy as np

PEERS = {"ByteTrack": "bytetrack", "BoT-SORT": "botsort"}

TrackIds = list[int | None]  # of one frame's boxes, in their order


def track_with_peers(
    frames: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]],
) -> dict[str, list[TrackIds]]:
    """By tracker, the ids in each frame of (BGR image, boxes as x0, y0, x1, y1, scores).

    An untracked box has None. So has a track's first box, unless in the first frame: a second confirms it.
    """
    # Ultralytics reads these on import, and would otherwise go online.
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")
    from ultralytics.engine.results import Boxes
    from ultralytics.trackers.track import TRACKER_MAP
    from ultralytics.utils import ROOT, YAML, IterableSimpleNamespace

    trackers = {
        name: TRACKER_MAP[kind](IterableSimpleNamespace(**YAML.load(ROOT / f"cfg/trackers/{kind}.yaml")))
        for name, kind in PEERS.items()
    }
    ids: dict[str, list[TrackIds]] = {name: [] for name in PEERS}
    for image, boxes, scores in frames:
        classes = np.zeros(len(scores))
        detections = Boxes(np.column_stack([boxes, scores, classes]), image.shape[:2])
        for name, tracker in trackers.items():
            id_of = {int(index): int(track) for *_, track, _, _, index in tracker.update(detections, image)}
            ids[name].append([id_of.get(index) for index in range(len(scores))])
    return ids
