"""Someone at the set-up page, and footage to bring to it."""

import av
import numpy as np

from phenomot import simulate
from tests.vision.frames import write_photos

PATIENCE = 240_000  # milliseconds; the first run on a machine compiles


def write_video(path, pictures, rate=10, **options):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            "libx264", rate, {"crf": "16", "preset": "veryfast"} | options
        )
        for number, pixels in enumerate(pictures):
            if not number:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels))))
        container.mux(stream.encode())
    return path


def write_tray(folder, seed=0):
    """Write four daily photos of 3 by 4 pots, 70 pixels apart, of which one is empty."""
    scene = simulate.TrayScene(pitch=70, photos=4, empty=0.1, seed=seed)
    names = [f"2025-05-0{day}.png" for day in range(1, 5)]
    return write_photos(folder, simulate.render_tray(scene).photos, names)


class Visitor:
    def __init__(self, page, url=None):
        self.page = page
        page.set_default_timeout(PATIENCE)
        page.emulate_media(reduced_motion="reduce")  # without a GPU, it takes a core
        if url:
            page.goto(url)
        self.wait()

    def wait(self):
        self.page.wait_for_selector("body[aria-busy=false]")

    def see(self, selector):
        """Wait for something to show, and return its text."""
        return self.page.locator(selector).first.inner_text()

    def choose(self, text):
        self.page.locator("button:visible", has_text=text).first.click()
        self.wait()

    def type(self, selector, text):
        self.page.fill(selector, text)
        self.page.keyboard.press("Enter")
        self.wait()

    def press(self, key):
        self.page.keyboard.press(key)
        self.wait()

    def click(self, point, clicks=1):
        """Click on x, y of the frame."""
        self.page.mouse.click(*self._on_screen(point), click_count=clicks)
        self.wait()

    def drag(self, start, end):
        self.page.mouse.move(*self._on_screen(start))
        self.page.mouse.down()
        self.page.mouse.move(*self._on_screen(end), steps=2)
        self.page.mouse.up()

    def found(self, *looks):
        """Return the (N, 4) boxes on show, once they are by the `first` or `learned` look."""
        line = self.see(", ".join(f"#look-{look}" for look in (*looks, "failed")))
        assert not self.page.is_visible("#look-failed"), line
        boxes = "async () => (await import('./footage.js')).finds().objects.map((one) => one.box)"
        return np.reshape(self.page.evaluate(boxes), (-1, 4))

    def run(self):
        """Run, and return the headline of the results."""
        self.page.click("#run")
        self.see("#activity")
        self.page.wait_for_selector("#activity", state="detached")
        return self.see("#results h2")

    def follow(self, text):
        """Return the tab that a link opens."""
        with self.page.context.expect_page() as opened:
            self.page.click(f"a:has-text('{text}')")
        opened.value.set_default_timeout(PATIENCE)
        return opened.value

    def download(self, text):
        with self.page.expect_download() as started:
            self.page.click(f"a:text-is('{text}')")
        return started.value.path()

    def _on_screen(self, point):
        place = """async (point) => {
            const { viewer } = await import("./footage.js");
            const { left, top } = viewer.canvas.getBoundingClientRect();
            return [left, top].map((edge, i) => edge + viewer.origin[i] + point[i] * viewer.scale);
        }"""
        return self.page.evaluate(place, [float(part) for part in point])


def middles(boxes):
    return boxes[:, :2] + boxes[:, 2:] / 2
