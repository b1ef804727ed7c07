"""The review page and the report in the system's own Firefox, driven over Marionette."""

import os
import shutil
import socket

import pytest

from phenomot.report import write_report
from tests.review.scenes import Server, bouncing, switches, tracked

driver = pytest.importorskip("marionette_driver")


@pytest.fixture
def firefox(tmp_path):
    found = map(shutil.which, ("firefox-esr", "firefox"))
    if not (path := os.environ.get("PHENOMOT_FIREFOX") or next(filter(None, found), None)):
        pytest.skip("needs Firefox on PATH, or its path in PHENOMOT_FIREFOX")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    client = driver.marionette.Marionette(
        bin=path, port=port, headless=True, gecko_log=str(tmp_path / "firefox.log")
    )
    client.start_session()
    client.set_window_rect(width=1280, height=900)
    yield client
    client.cleanup()


def test_a_doubt_is_answered_a_region_drawn_and_the_report_read(tmp_path, firefox):
    def until(condition):
        script = f"return document.body.ariaBusy === 'false' && {condition}"
        driver.Wait(firefox, timeout=60).until(lambda _: firefox.execute_script(script))

    def press(*keys):
        for key in keys:
            firefox.actions.sequence("key", "keys").key_down(key).key_up(key).perform()
            until("true")

    def read(selector):
        return firefox.find_element("css selector", selector).text

    out = tracked(tmp_path, bouncing())
    with Server(out) as server:
        firefox.navigate(server.url)
        until("true")
        press("2", "r")
        stage = firefox.find_element("id", "stage")
        mouse = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(-80, -80, origin=stage).pointer_down()
        mouse.pointer_move(80, 80, origin=stage).pointer_up().perform()
        until("document.querySelector('dialog').open")
        press(*"nest", driver.keys.Keys.ENTER, "p", driver.keys.Keys.ARROW_RIGHT)
        assert read("#history").splitlines()[0] == "Drew the zone nest"
        assert (read("#caption"), read("#notices")) == ("Frame 23", "")
        until("document.querySelector('#saved').textContent === 'All saved'")
    assert switches(out, bouncing()) == 0
    firefox.navigate(write_report(out).as_uri())
    assert "5 tracks" in read("body")
    assert firefox.execute_script("return [...document.images].every((one) => one.naturalWidth)")
    assert firefox.execute_script("return document.body.scrollWidth <= window.innerWidth")
