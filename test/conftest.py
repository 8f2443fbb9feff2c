import os
import re
from contextlib import closing

import pytest

from key_tool import KeyTool
from lab import SYSTEM_NGINX, TOOLS, Lab
from machine import need
from openssl_tool import RELEASES, OpenSsl

# Without --full, the releases on either side stand for these.
BETWEEN = {"3.4": pytest.mark.full, "3.5": pytest.mark.full}


@pytest.fixture(params=[pytest.param(each, marks=BETWEEN.get(each, ())) for each in RELEASES])
def openssl(request, tmp_path):
    return OpenSsl(request.param, tmp_path)


@pytest.fixture
def system(tmp_path):
    return OpenSsl("system", tmp_path)


@pytest.fixture
def stock(tmp_path):
    return OpenSsl("4.0" if (TOOLS / "openssl-4.0").exists() else "3.6", tmp_path, stock=True)


@pytest.fixture
def tool(tmp_path):
    return KeyTool(tmp_path)


@pytest.fixture
def lab():
    with closing(Lab()) as laboratory:
        yield laboratory


@pytest.fixture
def tls(lab):
    need(lab.prefix)
    need(SYSTEM_NGINX)
    return lab


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if (
        report.skipped
        and os.environ.get("HG_TEST_STRICT")
        and not re.search("no GPU|processor lacks", str(report.longrepr))
    ):
        report.outcome = "failed"
        report.longrepr = f"in CI only GPU tests may skip: {report.longrepr}"
    return report
