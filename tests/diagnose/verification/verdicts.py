import json


def verdict(completed):
    answer = json.loads(completed.stdout)
    by_status = {"passed": set(), "failed": set(), "skipped": set()}
    for step in answer["steps"]:
        by_status[step["status"]].add(step["name"])
    return by_status, [finding["code"] for finding in answer["findings"]]
