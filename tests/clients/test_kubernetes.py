"""The manifests fit Kubernetes' schemas and each other, and the real binary passes their probes. No pod is started."""

from contextlib import ExitStack
from urllib.parse import urlsplit
from urllib.request import urlopen

import kubernetes_validate
import pytest
import yaml
from postgres import running_postgres

from proxy import API_KEY, ROOT, TIME_LIMIT_SECONDS, serving

FOLDER = ROOT / "deploy/kubernetes"
KUBERNETES = "1.35"
FILES = yaml.safe_load((FOLDER / "kustomization.yaml").read_text())["resources"]
RESOURCES = [resource for name in FILES for resource in yaml.safe_load_all((FOLDER / name).read_text())]
SERVICES = {it["metadata"]["name"]: it["spec"] for it in RESOURCES if it["kind"] == "Service"}
PODS = {it["metadata"]["name"]: it["spec"]["template"] for it in RESOURCES if "template" in it["spec"]}
[PROXY] = PODS["ragsplice"]["spec"]["containers"]


@pytest.mark.parametrize("resource", RESOURCES, ids=lambda it: f"{it['kind']}-{it['metadata']['name']}")
def test_each_resource_fits_its_schema_and_would_not_with_a_misspelt_field(resource):
    kubernetes_validate.validate(resource, KUBERNETES, strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate({**resource, "spec": {**resource["spec"], "selecter": {}}}, KUBERNETES, True)


def test_every_file_is_applied_and_every_address_leads_to_a_container():
    assert {file.name for file in FOLDER.iterdir()} == {*FILES, "kustomization.yaml"}
    for name, service in SERVICES.items():
        [container], [port] = PODS[name]["spec"]["containers"], service["ports"]
        assert service["selector"] == PODS[name]["metadata"]["labels"]
        assert container["ports"] == [{"name": port["targetPort"], "containerPort": port["port"]}]
    urls = [urlsplit(variable["value"]) for variable in PROXY["env"] if "value" in variable]
    assert [url.port for url in urls] == [SERVICES[url.hostname]["ports"][0]["port"] for url in urls] != []


def test_the_probes_pass_with_the_documented_secret_and_while_the_database_is_away(tmp_path, upstream_url):
    def probe(url):
        for kind in ["startup", "liveness", "readiness"]:
            path = PROXY[f"{kind}Probe"]["httpGet"]["path"]
            with urlopen(url.removesuffix("/v1") + path, timeout=TIME_LIMIT_SECONDS) as response:
                assert response.status == 200

    arguments = ["serve", "--listen", "127.0.0.1:0", "--embedding", "none", "--data-dir", str(tmp_path)]
    with ExitStack() as database:
        address = database.enter_context(running_postgres("ragsplice", "secret"))
        secret = {
            "RAGSPLICE_API_KEY": API_KEY,
            "RAGSPLICE_DATABASE_URL": f"postgres://ragsplice:secret@{address}/ragsplice",
            "RAGSPLICE_UPSTREAM": upstream_url,
        }
        with serving(arguments, secret) as url:
            probe(url)
            database.close()
            probe(url)
