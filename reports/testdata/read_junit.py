"""Print what junitparser makes of a JUnit file, as JSON."""

import json
import sys

from junitparser import JUnitXml


def counts(run: JUnitXml) -> list[int]:
    return [run.tests, run.failures, run.errors, run.skipped]


def main(path: str) -> None:
    run = JUnitXml.fromfile(path)
    cases: list[str] = []
    bodies: list[str] = []
    for suite in run:
        for case in suite:
            results = [
                f"{type(r).__name__}({r.type or r.message})" for r in case.result
            ]
            cases.append(
                f"{suite.name}/{case.name} {case.time} {' '.join(results) or 'Passed'}"
            )
            bodies.extend(r.text or "" for r in case.result)
    stated = counts(run)
    run.update_statistics()  # type: ignore[no-untyped-call]
    json.dump(
        {"cases": cases, "bodies": bodies, "stated": stated, "counted": counts(run)},
        sys.stdout,
    )


if __name__ == "__main__":
    main(sys.argv[1])
