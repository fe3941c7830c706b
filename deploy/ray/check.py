"""Check the pods of cluster.yaml against Kubernetes's schema. KubeRay's own schema comes only with its operator."""

from pathlib import Path

import kubernetes_validate
import yaml

spec = yaml.safe_load(Path(__file__).with_name("cluster.yaml").read_text())["spec"]
assert spec["authOptions"]["mode"] == "token"
for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "ray"}, **group["template"]}
    kubernetes_validate.validate(pod, kubernetes_validate.latest_version(), strict=True)
    assert {"name": "RAY_USAGE_STATS_ENABLED", "value": "0"} in pod["spec"]["containers"][0]["env"]
