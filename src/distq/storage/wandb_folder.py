"""What a run's folder remembers of its wandb run."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex

from distq.storage.files import write_text
from distq.storage.folder import Row
from distq.storage.identity import fingerprint

OFFLINE = "wandb logged offline"


@dataclass(frozen=True)
class WandbFolder:
    root: Path  # the folder of a run or a report

    @property
    def path(self) -> Path:
        return self.root / "wandb"

    def has_run(self) -> bool:
        return (self.path / "id").exists()

    def run_id(self) -> str:
        if not self.has_run():
            self.renew_id()
        return (self.path / "id").read_text()

    def renew_id(self) -> None:
        """Go on under a new id. The former one is superseded."""
        self.path.mkdir(exist_ok=True)
        if self.has_run():
            self.set_superseded([*self.superseded(), self.run_id()])
        write_text(self.path / "id", token_hex(6))
        (self.path / "rows").unlink(missing_ok=True)

    def superseded(self) -> list[str]:
        """Return the former ids whose runs the server may still count as a seed of their setting."""
        return (self._read("superseded") or "").split()

    def set_superseded(self, ids: list[str]) -> None:
        write_text(self.path / "superseded", "\n".join(ids))

    def view_url(self) -> str | None:
        return self._read("view")

    def remember_view(self, url: str) -> None:
        write_text(self.path / "view", url)

    def logged_rows(self) -> dict[int, str]:
        """Map each step to the fingerprint of the row that was logged under the current id."""
        lines = [line.split() for line in (self._read("rows") or "").splitlines()]
        return {int(line[0]): line[1] for line in lines if len(line) == 2}

    def add_logged_row(self, row: Row) -> None:
        with (self.path / "rows").open("a") as file:
            print(int(row["step"]), fingerprint(row), file=file)

    def launches(self, offline: bool) -> list[Path]:
        """Return the folders that wandb made, one for each launch, oldest first."""
        return sorted(self.path.glob("offline-run-*" if offline else "run-*"))

    def link_from_sweep(self, launch: Path) -> None:
        """Put a link to this launch into the sweep's own `wandb` folder, where `wandb leet` then finds all jobs."""
        links = WandbFolder(self.root.parent).path
        with suppress(OSError):  # not every file system has links
            links.mkdir(exist_ok=True)
            # The viewer takes all after the time for the id, so wandb's suffix for a taken name must go. Without the
            # prefix, no search for offline runs finds one twice.
            name = "-".join(launch.name.removeprefix("offline-").split("-")[:3])
            (links / name).unlink(missing_ok=True)
            (links / name).symlink_to(Path("..", self.root.name, "wandb", launch.name))
            for link in links.iterdir():
                if link.is_symlink() and not link.exists():  # a later launch has replaced it
                    link.unlink()

    def unsent(self) -> str | None:
        """Return why the server lacks some of this run, if it does."""
        return self._read("unsent")

    def mark_unsent(self, reason: str) -> None:
        write_text(self.path / "unsent", reason)

    def mark_sent(self) -> None:
        (self.path / "unsent").unlink(missing_ok=True)

    def _read(self, name: str) -> str | None:
        file = self.path / name
        return file.read_text(encoding="utf-8") if file.exists() else None
