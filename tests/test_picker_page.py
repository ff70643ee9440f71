"""The picker in Chromium, used as a new user would."""

import json
import re
import shlex
import shutil
import signal
import subprocess
import threading
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait
from support import command, make_video

from ocr_rt.episodes.source import open_source
from ocr_rt.export.models.sam import find_sam
from ocr_rt.export.picker.picking import Picking
from ocr_rt.export.picker.server import PickerServer
from ocr_rt.perception.overlay import COLOURS
from ocr_rt.plan.archive import read_plan

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("detect_plan")]  # which exports SAM
Keys = webdriver.Keys


class Page:
    def __init__(self, browser):
        self.browser = browser

    def __getattr__(self, name):
        return self.browser.find_element("id", name)

    def open(self, url):
        self.browser.get(url)
        return self.settle()

    def settle(self):
        WebDriverWait(self.browser, 90, 0.05).until(lambda _: self.status.text and "…" not in self.status.text)
        return self.status.text

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def at(self, pixel, actions=None):
        offset = (np.array(pixel) - [320, 240]) * self.picture.size["width"] / 640
        actions = actions or webdriver.ActionChains(self.browser, duration=0)
        return actions.move_to_element_with_offset(self.picture, *offset.round())

    def pick(self, pixel, name=""):
        self.at(pixel).click().send_keys(name).perform()

    def rename(self, row, name):
        self.all("#objects input")[row].send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.BACKSPACE, name)

    @property
    def names(self):
        return [field.get_property("value") for field in self.all("#objects input")]

    @property
    def tags(self):
        return [tag.text for tag in self.all("#tags span")]

    @property
    def places(self):
        stored = json.loads(self.browser.execute_script("return localStorage.getItem(location.pathname)"))
        return [each["place"] for each in stored["picks"]["objects"]]

    def shows_whole(self, element):
        script = (
            "const r = arguments[0].getBoundingClientRect(); return r.bottom <= innerHeight && r.right <= innerWidth"
        )
        return self.browser.execute_script(script, element)


@pytest.fixture(scope="module")
def browser():
    driver = shutil.which("chromedriver")
    assert driver, "Run: sudo apt-get install chromium chromium-driver"
    options = webdriver.ChromeOptions()
    for flag in "headless", "no-sandbox", "no-first-run", "window-size=800,600", "disable-background-networking":
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture(scope="module")
def picking(recording):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ocr_rt.export.picker.picking._PREVIEWS", 3)
        picking = Picking(open_source(recording).first, 0)
    with closing(picking):
        picking.prepare(find_sam("vit-b"))
        yield picking


@pytest.fixture
def page(browser, picking):
    """Each server has a new token, and so no picks. The address lacks its last slash."""
    picking.result = None
    with PickerServer(picking) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = Page(browser)
        assert page.open(server.url.rstrip("/")) == "Ready."
        yield page
        server.shutdown()


@pytest.fixture(scope="module")
def boxes(objects):
    return [np.reshape(each.partition("=")[2].split(","), (2, 2)).astype(float) for each in objects]


@pytest.fixture(scope="module")
def middles(boxes):
    return [box.mean(axis=0) for box in boxes]


def test_only_what_is_shown_can_be_confirmed(page, picking, middles, monkeypatch):
    may_answer, masks = threading.Event(), picking.masks
    monkeypatch.setattr(picking, "masks", lambda *asked: may_answer.wait(30) and masks(*asked))
    for middle, name in zip(middles, "ab", strict=True):
        page.pick(middle, name)
    assert not page.confirm.is_enabled()
    page.all("#objects button")[1].click()
    may_answer.set()
    assert page.settle() == "Ready." and page.tags == ["a"]

    may_answer.clear()
    page.confirm.click()
    webdriver.ActionChains(page.browser).click(page.all("#objects button")[0]).perform()
    may_answer.set()
    assert page.settle().startswith("Done") and page.names == ["a"]
    assert picking.result[0][0].startswith("a=") and len(picking.result[0]) == 1


def test_a_bad_name_is_said_at_its_field_and_the_picture_still_follows_the_list(page, middles):
    page.pick(middles[0], "cup")
    page.pick(middles[1], "Cup ")
    assert page.settle() == "Ready." and len(page.tags) == 2 and not page.confirm.is_enabled()
    assert [each.text for each in page.all("#objects small")] == ["Another object has this name."] * 2
    page.rename(0, "")
    assert [each.text for each in page.all("#objects small")] == ["Give it a name.", ""]
    page.rename(0, "<b>ごみ</b>")
    assert page.tags == ["<b>ごみ</b>", "Cup "] and page.confirm.is_enabled()
    swatches = [each.value_of_css_property("background-color") for each in page.all(".swatch")]
    assert swatches == [f"rgba({red}, {green}, {blue}, 1)" for red, green, blue in COLOURS[:2]]


def test_picks_return_after_a_reload_or_back_and_undo_returns_one_on_its_own_frame(page, middles):
    page.frame.send_keys(Keys.RIGHT)  # to one that is not among the previews
    page.pick(middles[1], "bin")
    page.browser.refresh()
    page.settle()
    page.browser.get("about:blank")
    page.browser.back()
    assert page.settle() == "Ready." and page.tags == ["bin"] and page.number.get_property("value") == "1"

    page.all("#objects button")[0].click()
    page.frame.send_keys(Keys.END)
    page.undo.click()
    assert page.settle() == "Ready." and page.tags == ["bin"] and page.number.get_property("value") == "1"


def test_undo_takes_back_one_step_and_the_next_part_goes_where_it_did(page, middles, boxes):
    page.pick(middles[0], "paper")
    page.pick(middles[1], "bin")
    page.rename(0, "ball")
    page.undo.click()
    assert page.names == ["paper", "bin"]

    before = page.places
    for _ in range(2):
        drag = page.at(boxes[0][0]).key_down(Keys.SHIFT).click_and_hold()
        page.at(boxes[0][1] + 10, drag).perform()
        assert page.box.is_displayed()
        webdriver.ActionChains(page.browser).release().key_up(Keys.SHIFT).perform()
        first, second = page.places
        assert re.fullmatch(rf"{before[0]}\+\d+,\d+,\d+,\d+", first) and second == before[1]
        page.undo.click()
        assert page.places == before and page.names == ["paper", "bin"]


def test_a_slip_or_a_double_click_is_one_click(page, middles):
    page.at(middles[0]).double_click().send_keys("paper").perform()
    page.at(middles[1]).click_and_hold().move_by_offset(12, 2).release().perform()
    assert [place.count(",") for place in page.places] == [1, 1] and page.names[0] == "paper"


def test_confirm_and_an_error_stay_in_view_in_a_small_window(page, middles):
    for offset in range(8):
        page.pick(middles[1] + [16 * (offset % 2) - 8, 2 * offset - 8])
    assert "one object" in page.settle() and len(page.names) == 8 and not page.tags
    assert all(map(page.shows_whole, (page.confirm, page.status, page.frame)))


@contextmanager
def teaching(recording, plan, options=("--locator", "detect")):
    words = command("teach", recording, "-o", plan, "--what", "clip-rn50", *options)
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as teach:
        try:
            yield teach, next(found[0] for line in teach.stderr if (found := re.search(r"http://\S+", line)))
        finally:
            teach.kill()


def test_a_closed_page_is_named_in_the_terminal_and_its_picks_still_teach_a_plan(browser, recording, middles, tmp_path):
    page, names = Page(browser), ["<b>paper's</b> é", "bin"]
    with teaching(recording, tmp_path / "a.plan") as (teach, url):
        page.open(url)
        page.frame.send_keys(Keys.RIGHT)
        for middle, name in zip(middles, names, strict=True):
            page.pick(middle, name)
        page.settle()
        browser.save_screenshot(tmp_path / "picked.png")
        browser.execute_script("window.open()")
        browser.close()
        browser.switch_to.window(browser.window_handles[0])
        assert url in next(line for line in teach.stderr if "was closed" in line)
        page.open(url)
        page.confirm.click()
        printed = shlex.split(teach.communicate(timeout=300)[0].splitlines()[-1])
    assert read_plan(tmp_path / "a.plan").manifest.perception.objects == tuple(names)
    assert printed[-3] == "--frame=1" and printed[-2].startswith(f"--object={names[0]}=")


def test_ctrl_c_twice_while_sam_looks_says_what_to_do(recording, tmp_path):
    with teaching(recording, tmp_path / "a.plan") as (teach, _):
        for _ in range(2):
            teach.send_signal(signal.SIGINT)
            time.sleep(0.7)
        said = teach.communicate(timeout=60)[1]
    assert teach.returncode == 130 and "Run the command again" in said and not (tmp_path / "a.plan").exists()


def test_a_further_camera_of_another_shape_is_picked_in_as_many_frames_as_it_needs(browser, picture, middles, tmp_path):
    (episode := tmp_path / "set/episode_0").mkdir(parents=True)
    make_video(episode / "front.mp4", [picture] * 2)
    make_video(episode / "wrist.mp4", [np.ascontiguousarray(picture[::2])] * 2)
    page = Page(browser)

    def confirm_for_the_next(wanted):
        assert page.settle() == "Ready."
        page.confirm.click()
        script = "return document.getElementById('wanted')?.textContent ?? ''"
        WebDriverWait(browser, 90, 0.2).until(
            lambda _: browser.execute_script(script).startswith(f"Pick {wanted}, under")
        )
        assert page.settle() == "Ready." and not page.names

    with teaching(episode.parent, tmp_path / "a.plan", ("--camera=front", "--camera=wrist")) as (teach, url):
        page.open(url)
        for middle, name in zip(middles, "ab", strict=True):
            page.pick(middle, name)
        confirm_for_the_next("a, b")
        in_wrist = [middle * [1, 0.5] + [0, 120] for middle in middles]  # `at` counts from the middle of 640x480
        page.pick(in_wrist[1], "b")
        confirm_for_the_next("a")
        page.frame.send_keys(Keys.RIGHT)
        page.pick(in_wrist[0])
        assert page.settle() == "Ready." and page.names == ["a"]
        browser.save_screenshot(tmp_path / "wrist.png")
        page.confirm.click()
        printed = shlex.split(next(line for line in teach.stdout if line.startswith("ocr-rt")))
    places = [re.fullmatch(r"--object=(\w)=(\d+),(\d+)@wrist:(\d)", each).groups() for each in printed[-2:]]
    assert [(name, frame) for name, _, _, frame in places] == [("b", "0"), ("a", "1")]
    np.testing.assert_allclose(np.array(places)[:, 1:3].astype(int), np.multiply(middles[::-1], [1, 0.5]), atol=3)
