"""The child of benchmarks.install. It imports nothing of the lab, whose time would count."""

import json
import os


def watched_install(package: str, prefix: str, whole: bool) -> None:
    """Prints the first exact plan; if `whole`, goes on and counts the bytes."""
    import torchmend
    from torchmend.index import http
    from torchmend.index.packages import PackageIndex

    chunks, obtain_all, received, sizes = http.chunks, PackageIndex.obtain_all, [], {}

    def counted(response):
        yield from chunks(response)
        received.append(response.raw.tell())

    def noted(index, releases):
        if not whole:
            print(json.dumps({release.name: release.version for release in releases}), flush=True)
            os._exit(0)
        paths = obtain_all(index, releases)
        sizes.update(
            {(r.name, r.version): p.stat().st_size for r, p in zip(releases, paths, strict=True)}
        )
        return paths

    http.chunks, PackageIndex.obtain_all = counted, noted
    outcome = torchmend.install([package], prefix, verify=False)
    installed = sum(sizes.get((change.name, change.new), 0) for change in outcome.packages)
    print(
        json.dumps({"received": sum(received), "installed": installed, "problem": outcome.problem})
    )
