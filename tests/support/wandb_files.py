"""Reading wandb's offline files back. They are LevelDB logs of protobuf records, which is no public API."""

import io
import json
from pathlib import Path
from types import SimpleNamespace

from wandb.proto.wandb_internal_pb2 import Record

BLOCK, HEADER = 2**15, 7
STARTS, ENDS = (1, 2), (1, 4)  # the kinds of fragment that open and close a record


def offline_runs(folder):
    return [_run(path) for path in sorted(Path(folder).rglob("offline-run-*/run-*.wandb"))]


def _run(path):
    records = list(_records(path.read_bytes()))

    def of(kind):
        return [getattr(record, kind) for record in records if record.HasField(kind)]

    def values(items):
        return {".".join(item.nested_key) or item.key: json.loads(item.value_json) for item in items}

    head = of("run")[0]
    return SimpleNamespace(
        id=head.run_id,
        name=head.display_name,
        group=head.run_group,
        config=values(head.config.update),
        history=[values(row.item) for row in of("history")],
        axes={metric.glob_name: metric.step_metric for metric in of("metric")},
        exit_code=next((record.exit_code for record in of("exit")), None),
    )


def _records(data):
    for start in range(0, len(data), BLOCK):
        block = io.BytesIO(data[max(start, HEADER) : start + BLOCK])
        while len(header := block.read(HEADER)) == HEADER:
            if header[6] in STARTS:
                payload = b""
            payload += block.read(int.from_bytes(header[4:6], "little"))
            if header[6] in ENDS:
                yield Record.FromString(payload)
