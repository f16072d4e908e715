"""Run folders made without running anything, and jobs whose metric a test chooses."""

import json
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

RELEASED = Path(__file__).resolve().parents[1] / "fixtures/runs-format-1"
TEMPLATE = (min(RELEASED.iterdir()) / "result.json").read_text()
EPOCH = datetime(2024, 1, 1, tzinfo=timezone.utc)


def write_record(
    root: str | Path, hour: int, value: float = 500, labels: dict[str, str] | None = None, **fields: Any
) -> Path:
    """A run of the job "test" that started so many hours into 2024."""
    started = EPOCH + timedelta(hours=hour)
    record = {**json.loads(TEMPLATE), "job": "test", "started": f"{started:%Y-%m-%dT%H:%M:%SZ}", **fields}
    record["name"] = fields.get("name", record["job"])
    record["metrics"]["rate"]["value"] = value
    record["settings"].update({f"labels.{name}": {"value": text} for name, text in (labels or {}).items()})
    folder = Path(root) / f"{started:%Y%m%d-%H%M%S}-run"
    folder.mkdir(parents=True)
    (folder / "result.json").write_text(json.dumps(record, indent=2))
    return folder


def rate_job(metric: str = "", rest: str = "", program: str = "echo rate: $RATE; exit ${CODE:-0}") -> str:
    """The metric "rate" is what the program prints: by default, the variable RATE."""
    command = json.dumps(["sh", "-c", program.replace("${", "$${")])
    Path("job.toml").write_text(
        f'name = "test"\ncommand = {command}\nresources.ranks_per_node = 1\n{rest}\n'
        f"[metrics.rate]\npattern = 'rate: (\\S+)'\nunit = 'tokens/s'\n{metric}\n"
    )
    return "job.toml"
