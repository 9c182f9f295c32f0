"""Downloads and a backup of a project whose every item has two labels."""

from benchmarks.history import label_front
from benchmarks.stage import PAGES, Json, Stage, median_seconds, seconds

DOWNLOADS = [("items", form) for form in ("jsonl", "csv", "parquet")] + [("gold", "jsonl"), ("labels", "jsonl")]


def downloads(stage: Stage) -> Json:
    """Seconds for each. Each download is timed as an owner's first, which records every item's exposure."""
    label_front(stage, 1)
    with stage.serving() as sign_in:
        owner = sign_in("owner")

        def download(what: str, form: str) -> bytes:
            return owner.post(f"{PAGES}gold/export/download/?what={what}&format={form}").content

        def first_download(what: str, form: str) -> float:
            with stage.database() as database:
                database.execute("DELETE FROM labeller_exposure")
            return seconds(lambda: download(what, form))

        found = {f"{what}_{form}": sorted(first_download(what, form) for _ in range(3))[1] for what, form in DOWNLOADS}
        lines = download("items", "jsonl").count(b"\n")
        assert lines == stage.pairs, f"The export has {lines} rows"
    return found | {"backup": median_seconds(lambda: stage.run("backup", stage.folder / "site.backup"), 1)}
