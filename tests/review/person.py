"""Someone at the review page, with a keyboard and a mouse."""

_PLACE = """async (point) => {
    const { viewer } = await import("./frames.js");
    const { left, top } = viewer.canvas.getBoundingClientRect();
    return [left, top].map((edge, i) => edge + viewer.origin[i] + point[i] * viewer.scale);
}"""
_GLANCE = 260  # milliseconds: the same key any sooner would count as a bounce


class Person:
    def __init__(self, page, url):
        self.page = page
        self._last_key = None
        page.goto(url)
        self.wait()

    def wait(self):
        self.page.wait_for_function("() => document.body.ariaBusy === 'false'")

    def reload(self):
        self.page.reload()
        self.wait()

    def press(self, *keys):
        for key in keys:
            if key == self._last_key and "Arrow" not in key:
                self.page.wait_for_timeout(_GLANCE)
            self.page.keyboard.press(key)
            self._last_key = key
            self.wait()

    def fill(self, key, text, **others):
        """Press a key that opens a form, unless one is open. Answer its first field, and others."""
        if key:
            self.press(key)
        self.page.wait_for_selector("dialog[open]")
        self.page.keyboard.type(text)
        for name, value in others.items():
            field = self.page.locator(f"dialog [name={name}]")
            (field.select_option if name in ("kind", "reach") else field.fill)(str(value))
        self.page.click("dialog .main")
        self._last_key = None
        self.wait()

    def place(self, point):
        """Return where a point of the frame is on the screen."""
        return self.page.evaluate(_PLACE, point)

    def click(self, point):
        self.page.mouse.click(*self.place(point))
        self.wait()

    def drag(self, start, end, meanwhile=None):
        mouse = self.page.mouse
        mouse.move(*self.place(start))
        mouse.down()
        mouse.move(*self.place(end), steps=2)
        if meanwhile:
            meanwhile()
        mouse.up()
        self.wait()

    def read(self, selector):
        return self.page.inner_text(selector)

    def wait_until_saved(self):
        self.page.wait_for_selector("#saved:text-is('All saved')")
