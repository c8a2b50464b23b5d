"""The explorer's escaping of user text, and its notebook iframe."""

import pytest

import o3plot

from ..support.browsers import LARGE_VIEWPORT, Chromium

pytestmark = [pytest.mark.browser, pytest.mark.slow]

MARKUP_TEXT = "</script><b>& $x$ <!--"


def test_user_text_is_not_parsed_as_markup(open_page, table_t):
    table = table_t.rename(index={4: MARKUP_TEXT}, columns={"a": f"a{MARKUP_TEXT}"}).assign(site=MARKUP_TEXT)
    result = o3plot.detect(table, {MARKUP_TEXT: "mahalanobis"}, by="site")
    page = open_page(result, LARGE_VIEWPORT, title=MARKUP_TEXT, names={"b": "<i>$b"})
    assert page.get_text("h1") == page.active_case == page.get_text("#list b") == MARKUP_TEXT
    assert page.active_subset == (f"a{MARKUP_TEXT}", "<i>$b")
    assert page.hover(*page.get_centers("#cells .flag")[0]).startswith(
        f"Case {MARKUP_TEXT} (site = {MARKUP_TEXT})"
    )
    assert len(page.get_rects("b, i")) == 1 and len(page.get_rects("script")) == 2


@pytest.mark.parametrize("browser", [Chromium], indirect=True)
def test_explorer_works_in_the_notebook_iframe(browser, crime_result, tmp_path):
    (tmp_path / "notebook.html").write_text(crime_result.explore()._repr_html_(), "utf-8")
    browser.open((tmp_path / "notebook.html").as_uri())
    frame = browser.tab.frame_locator("iframe")
    frame.get_by_label("Find a case").fill("Hawaii")
    browser.press("Enter")
    frame.get_by_role("heading", name="Case Hawaii").wait_for()
    assert crime_result.explain("Hawaii").sentences[0] in frame.locator("#explanation").inner_text()
