"""Picking objects on a page."""

import json
import re
import shlex
import shutil
import subprocess
import threading
import urllib.error
import urllib.request
from contextlib import closing

import cv2
import numpy as np
import pytest
from support import command

from ocr_rt.episodes.source import open_source
from ocr_rt.export.models.sam import find_sam
from ocr_rt.export.picker.picking import Picking
from ocr_rt.export.picker.server import PickerServer
from ocr_rt.plan.archive import read_plan


def middles(objects):
    return [
        np.reshape(each.partition("=")[2].split(","), (2, 2)).astype(float).mean(axis=0).round() for each in objects
    ]


@pytest.mark.usefixtures("detect_plan")  # which exports SAM
def test_the_server_draws_masks_with_their_parts_for_whoever_has_its_token(recording, objects):
    def ask(name, *objects, url=None):
        body = json.dumps({"frame": 0, "objects": objects}).encode() if objects else None
        try:
            return (
                urllib.request.build_opener(urllib.request.ProxyHandler({}))
                .open((url or server.url) + name, body)
                .read()
            )
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def tinted(*objects):
        plain, drawn = (
            cv2.imdecode(np.frombuffer(each, np.uint8), 1) for each in (ask("frame/0"), ask("masks", *objects))
        )
        return [cv2.absdiff(plain, drawn)[int(y), int(x)].max() > 20 for x, y in middles(given)]

    given, (rubbish, container) = objects, (f"{x},{y}" for x, y in middles(objects))
    with (
        closing(Picking(open_source(recording).first, 0, find_sam("vit-b"))) as picking,
        PickerServer(picking) as server,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        assert server.server_address[0] == "127.0.0.1"
        assert ask("frame/0", url=server.url.replace(server.token, "guess"))[0] == 403
        assert tinted(f"a={rubbish}") == [True, False] and tinted(f"a={rubbish}+{container}") == [True, True]
        assert tinted(f"a={rubbish}+{container}-{rubbish}") == [False, True]
        assert "Two objects are named" in ask("confirm", f"a={rubbish}", f"A={container}")[1]
        assert not picking.done.is_set() and ask("confirm", f"a={rubbish}") == b"" and picking.done.wait(5)
        server.shutdown()
    assert picking.result == ([f"a={rubbish}"], 0)


@pytest.mark.long
def test_in_a_browser_two_clicks_and_two_names_teach_a_plan(recording, objects, tmp_path):
    from selenium import webdriver
    from selenium.webdriver.support.wait import WebDriverWait

    driver = shutil.which("chromedriver")
    assert driver, "Run: sudo apt-get install chromium chromium-driver"
    options, names = webdriver.ChromeOptions(), ["<b>paper's</b> é", "bin"]
    for flag in "headless", "no-sandbox", "no-first-run", "window-size=1280,800", "disable-background-networking":
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    words = command("teach", recording, "-o", tmp_path / "a.plan", "--what", "clip-rn50", "--locator", "detect")
    with (
        subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as teach,
        webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser,
    ):
        try:
            browser.get(next(found[0] for line in teach.stderr if (found := re.search(r"http://\S+", line))))
            picture, slider, status = (browser.find_element("id", each) for each in ("picture", "frame", "status"))
            WebDriverWait(browser, 60).until(lambda _: status.text == "Ready.")
            slider.send_keys(webdriver.Keys.RIGHT)
            for name, middle in zip(names, middles(objects), strict=True):
                offset = (middle - [320, 240]) * picture.size["width"] / 640
                webdriver.ActionChains(browser).move_to_element_with_offset(picture, *offset).click().send_keys(
                    name, "\t"
                ).perform()
                WebDriverWait(browser, 60).until(lambda _: status.text == "Ready.")
            browser.save_screenshot(tmp_path / "picked.png")
            browser.find_element("id", "confirm").click()
            printed = shlex.split(teach.communicate(timeout=300)[0].splitlines()[-1])
        finally:
            teach.kill()
    assert read_plan(tmp_path / "a.plan").manifest.perception.objects == tuple(names)
    assert printed[-3] == "--frame=1" and printed[-2].startswith(f"--object={names[0]}=")
