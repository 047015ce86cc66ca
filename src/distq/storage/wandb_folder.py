"""What a run's folder remembers of its wandb run."""

from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex

from distq.storage.files import write_text
from distq.storage.folder import Row
from distq.storage.identity import fingerprint


@dataclass(frozen=True)
class WandbFolder:
    root: Path  # the folder of a run or a report

    @property
    def path(self) -> Path:
        return self.root / "wandb"

    def run_id(self) -> str:
        if not (self.path / "id").exists():
            self.renew_id()
        return (self.path / "id").read_text()

    def renew_id(self) -> None:
        self.path.mkdir(exist_ok=True)
        write_text(self.path / "id", token_hex(6))
        (self.path / "rows").unlink(missing_ok=True)

    def logged_rows(self) -> dict[int, str]:
        """By step, the fingerprint of each row that was logged under the current id."""
        file = self.path / "rows"
        lines = [line.split() for line in file.read_text().splitlines()] if file.exists() else []
        return {int(line[0]): line[1] for line in lines if len(line) == 2}

    def add_logged_row(self, row: Row) -> None:
        with (self.path / "rows").open("a") as file:
            print(int(row["step"]), fingerprint(row), file=file)

    def launches(self, offline: bool) -> list[Path]:
        """The folders that wandb made, one for each launch, oldest first."""
        return sorted(self.path.glob("offline-run-*" if offline else "run-*"))

    def unsent(self) -> str | None:
        """Why the server lacks some of this run, if it does."""
        file = self.path / "unsent"
        return file.read_text() if file.exists() else None

    def mark_unsent(self, reason: str) -> None:
        write_text(self.path / "unsent", reason)

    def mark_sent(self) -> None:
        (self.path / "unsent").unlink(missing_ok=True)
