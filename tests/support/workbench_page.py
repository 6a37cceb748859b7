"""The workbench's page, as a user drives it."""

from playwright.sync_api import expect

PATIENCE_MS = 120_000


class WorkbenchPage:
    def __init__(self, browser, address, width=1440, height=900):
        self.page = browser.new_page(viewport={"width": width, "height": height})
        self.page.set_default_timeout(PATIENCE_MS)
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", lambda m: m.type == "error" and self.errors.append(m.text))
        self.page.goto(address)
        self.page.locator("#observations :is(td, img)").first.wait_for()
        self.settle()

    def settle(self):
        expect(self.page.locator("[aria-busy=true]")).to_have_count(0, timeout=PATIENCE_MS)

    def text(self, selector):
        return self.page.locator(selector).inner_text()

    def wait_for_text(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text, timeout=PATIENCE_MS)

    def choose(self, selector, value):
        self.page.select_option(selector, value)
        self.settle()

    def type(self, selector, value):
        self.page.fill(selector, str(value))
        self.page.locator(selector).blur()
        self.settle()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).first.click()

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def lasso(self, *corners):
        """Corners are shares of the map's width and height."""
        box, mouse = self.page.locator("#map-overlay").bounding_box(), self.page.mouse
        points = [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in corners]
        mouse.move(*points[0])
        mouse.down()
        for point in points[1:]:
            mouse.move(*point)
        mouse.up()
        self.settle()

    def name_selection(self, action, text):
        self.press(action)
        self.page.locator("dialog[open] input").fill(text)
        self.page.keyboard.press("Enter")
        self.page.locator("dialog[open]").wait_for(state="detached")
        self.settle()

    def run(self, classifier, **parameters):
        """The cells of the new run's line."""
        number = self.page.locator("#runs tr").count() + 1
        self.page.select_option("[name=classifier]", classifier)
        for name, value in parameters.items():
            self.page.fill(f"#parameters [data-name={name}]", str(value))
        self.press("Run")
        self.wait_for_text("#run-title", f"Run {number}:")
        return self.page.locator("#runs tr.chosen td").all_inner_texts()[1:]
