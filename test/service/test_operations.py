"""What Prometheus and systemd see of the service."""

import json
import re
import shutil
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest

from lab import HASHGROVE, ROOT, free_port, run, running
from machine import need

ALERTS = ROOT / "provider/prometheus/alerts.yml"


@pytest.fixture
def promtool():
    return need(Path(shutil.which("promtool") or "/usr/bin/promtool"))


def test_a_scrape_passes_promtool_and_has_what_the_alerts_need(lab, promtool):
    address = f"127.0.0.1:{free_port()}"
    key = lab.held(lab.certificate("SHA2-128f")).with_suffix(".key")
    env = lab.environment(service=lab.socket, keys=lab.keys)
    lms = ("--algorithm", "LMS_SHA256_M24_H5/LMOTS_SHA256_N24_W4", "--label", 'a "b"\n')
    run(HASHGROVE, "key", "new", *lms, "--out", lab.folder / "lms.ref", env=env)
    with lab.service(env, "--metrics", address, "--watch", key.with_suffix(".crt")):
        run(HASHGROVE, "sign", "--key", key, key, env=env)
        unknown = lab.environment(keys=lab.folder / "other")
        run(HASHGROVE, "key", "new", *lms, "--out", lab.folder / "other.ref", env=unknown)
        run(HASHGROVE, "sign", "--key", lab.folder / "other.ref", key, env=env, check=False)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        scraped = direct.open(f"http://{address}/metrics").read().decode()
        printed = run(HASHGROVE, "status", "--prometheus", env=env).stdout
        numbers = [name for name, value in lab.status().items() if isinstance(value, int | float)]
    for text in (scraped, printed):
        run(promtool, "check", "metrics", input=text)
        assert "\nhashgrove_signatures_total 1\n" in text
        assert re.search(
            r'\nhashgrove_key_signatures_total{key="\w+",label="held-.+",user=".+"} 1\n', text
        )
        assert re.search(
            r'key_refusals_total{key="\w+",cause=".*does not have this key"} 1\n', text
        )
        assert '\nhashgrove_latency_seconds_bucket{le="+Inf"} 1\n' in text
        assert r'label="a \"b\"\n"} 32' in text
        wanted = re.findall(r"hashgrove_\w+", ALERTS.read_text())
        wanted += [f"hashgrove_{name}" for name in numbers if not name.startswith("latency")]
        assert [name for name in wanted if f"\n{name}" not in text] == []
    run(promtool, "check", "rules", ALERTS)


# For each alert, series that are quiet for 20 minutes, and then give it cause.
RISING = "0x20 1+1x20"
CAUSES = {
    "Down": {'up{job="hashgrove"}': "1x20 0x20"},
    "Fault": {"hashgrove_faults_total": "0x20 1x20"},
    "LostItsGpu": {"hashgrove_cuda_ready": "1x20 0x20"},
    "FallingBack": {"hashgrove_client_fallbacks_total": RISING},
    "FallingBack, from a GPU": {"hashgrove_gpu_fallbacks_total": RISING},
    "RefusingClients": {"hashgrove_clients_refused_total": RISING},
    "RefusingSignatures": {'hashgrove_key_refusals_total{key="k",cause="c"}': "3x20 4+1x20"},
    "RefusingSignatures, once": {'hashgrove_key_refusals_total{key="k",cause="c"}': "_x25 1x20"},
    "Overloaded": {"hashgrove_handshakes_turned_away_total": RISING},
    "AuditLogFailing": {"hashgrove_audit_failures_total": RISING},
    "Slow": {
        'hashgrove_latency_seconds_bucket{le="0.5"}': "0+10x20 200x20",
        'hashgrove_latency_seconds_bucket{le="1"}': "0+10x40",
        'hashgrove_latency_seconds_bucket{le="+Inf"}': "0+10x40",
    },
    "StoreOutOfReach": {"hashgrove_store_in_touch": "1x20 0x20"},
    "KeyWaitsForAdoption": {"hashgrove_key_waits_for_adoption": "0x20 1x20"},
    "CertificateExpiring": {"hashgrove_certificate_expiry_seconds": f"{21 * 86400 + 25 * 60}x40"},
    "KeyRunningOut": {
        'hashgrove_key_signatures_left{key="k"}': "200x20 100x20",
        'hashgrove_key_signatures_used{key="k"}': "824x20 924x20",
    },
}


def test_each_alert_fires_for_its_cause_alone(tmp_path, promtool):
    names = {case: "Hashgrove" + case.split(",")[0] for case in CAUSES}
    assert set(names.values()) == set(re.findall(r"alert: (\w+)", ALERTS.read_text()))
    firing = 'count by (alertname) (ALERTS{alertstate="firing"})'
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [
                {"expr": firing, "eval_time": "19m", "exp_samples": []},
                {
                    "expr": firing,
                    "eval_time": "32m",
                    "exp_samples": [{"labels": f'{{alertname="{names[case]}"}}', "value": 1}],
                },
            ],
        }
        for case, series in CAUSES.items()
    ]
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": tests}))
    assert "SUCCESS" in run(promtool, "test", "rules", tmp_path / "test.yml").stdout


def test_an_unusable_metrics_address_is_an_error(lab):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for address in (f"127.0.0.1:{taken.getsockname()[1]}", "9464", "127.0.0.1:port"):
            result = run(
                HASHGROVE,
                "serve",
                "--socket",
                lab.socket,
                "--metrics",
                address,
                env=lab.env,
                check=False,
                timeout=60,
            )
            assert result.returncode == 2
            assert f"--metrics {address}: expected" in result.stderr


def test_activation_readiness_and_the_watchdog(lab):
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager,
        socket.create_server(str(lab.socket), family=socket.AF_UNIX) as listener,
    ):
        manager.bind(str(lab.folder / "notify"))
        manager.settimeout(60)
        env = {**lab.env, "NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": "300000"}
        script = "LISTEN_PID=$$ LISTEN_FDS=1 exec hashgrove serve 3<&0 </dev/null"
        with running(
            "sh", "-c", script, stdin=listener, env=env, stderr=subprocess.PIPE
        ) as service:
            assert [manager.recv(100) for _ in range(3)] == [b"READY=1", *[b"WATCHDOG=1"] * 2]
            assert lab.status()["signatures"] == 0
            log = service.stderr.readline() + service.stderr.readline()
            assert b"without a GPU: the settings ask for the CPU" in log
        assert lab.socket.exists()
