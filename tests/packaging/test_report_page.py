"""The HTML report, in Firefox."""

import os

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from ragsolver.runs.report.writers import write_report
from ragsolver.runs.run_directory import get_trace_path
from ragsolver.settings import Settings
from ragsolver.support import installation
from tests.support.helpers import write_rows
from tests.support.stored_runs import create_row, write_run

MARKUP = "</script><img src=x onerror=\"document.title='broken'\">"
ROWS = [
    create_row("good", lean_code="theorem t : 1 < 2 := by omega"),
    create_row(MARKUP, "rejected", informal=MARKUP, reason="sorry", message="uses sorry"),
]


@pytest.fixture
def browser():
    prefix = installation.install_conda_packages(
        Settings.from_environment(),
        "firefox",
        ["firefox", "geckodriver", "gtk3", "nss", "alsa-lib"],
    )
    options = webdriver.FirefoxOptions()
    options.add_argument("-headless")
    options.binary_location = str(prefix / "bin/FirefoxApp/firefox")
    variables = os.environ | {"LD_LIBRARY_PATH": str(prefix / "lib")}
    service = webdriver.FirefoxService(str(prefix / "bin/geckodriver"), env=variables)
    with webdriver.Firefox(options, service) as driver:
        driver.implicitly_wait(20)
        yield driver


def test_page_draws_filters_and_opens_rows_and_keeps_text_as_text(browser, tmp_path):
    run = write_run(tmp_path / "run", ROWS)
    write_rows(get_trace_path(run, "good", "verify"), [{"event": "end"}])
    write_report([run], tmp_path)
    browser.get((tmp_path / "report.html").as_uri())

    def find_elements(selector):
        return browser.find_elements(By.CSS_SELECTOR, selector)

    assert {button.text for button in find_elements("#rows button")} == {"good", MARKUP}
    assert len(find_elements("#rates circle")) == len(find_elements("#curve path")) == 1
    assert "sorry" in find_elements("#tables")[0].text
    expected_texts = {"good": ["omega", '"event":"end"'], "onerror": [MARKUP, "sorry"]}
    for query, texts in expected_texts.items():
        find_elements("#filter")[0].clear()
        find_elements("#filter")[0].send_keys(query)
        (button,) = find_elements("#rows button")
        button.click()
        assert all(text in find_elements("#detail")[0].text for text in texts)
        find_elements("dialog form button")[0].click()
    assert browser.title == "RagSolver report"
    assert browser.execute_script("return document.images.length") == 0
