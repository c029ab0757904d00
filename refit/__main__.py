"""Fit the GPS model to a folder of logs, and show how it does on sources left out of the fit."""

import argparse
import json
from pathlib import Path

from refit.fitting import excerpts_of, fit
from refit.scoring import table
from refit.tracks import KINDS, read_tracks
from streamuncertain.models.gps.formulas import WEIGHTS_FILE


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m refit", description=__doc__)
    parser.add_argument("folder", type=Path, help=f"holds folders named {', '.join(KINDS)}")
    parser.add_argument("--write", action="store_true", help="replace the shipped weights")
    parser.add_argument("--left-out", type=Path, metavar="FILE", help="save each source's weights")
    options = parser.parse_args()
    tracks = read_tracks(options.folder)
    sources = sorted({track.source for track in tracks})
    if len(sources) < 2:
        parser.error(
            f"{options.folder} needs logs from two sources or more, each with a NAME.truth.csv "
            f"beside it, in folders named {', '.join(KINDS)}."
        )

    excerpts = excerpts_of(tracks)
    weights = fit(excerpts)
    if options.write:
        WEIGHTS_FILE.write_text(json.dumps(weights, indent=2) + "\n", encoding="utf-8")
    print(f"Fitted to all {len(sources)} sources\n")
    print(*table(tracks, dict.fromkeys(sources, weights)), sep="\n", flush=True)

    left_out = {
        source: fit([excerpt for excerpt in excerpts if excerpt.track.source != source])
        for source in sources
    }
    if options.left_out:
        options.left_out.write_text(json.dumps(left_out, indent=2) + "\n", encoding="utf-8")
    print("\nEach source left out of the fit\n")
    print(*table(tracks, left_out), sep="\n")


if __name__ == "__main__":
    main()
