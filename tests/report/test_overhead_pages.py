import pandas as pd

from tests.report.browsing import sheets_of_paper
from tests.support import table_in


def test_the_diagrams_show_supports_limits_and_exceedances_and_follow_the_schedule(page, demo):
    masts, passed = table_in(demo).query("`class` == 'mast'"), pd.read_csv(demo / "exceedances.csv")
    page.goto((demo / "report.html").as_uri())
    assert page.locator("#exceedances tr.entry").count() == len(passed)
    name, mast = next(masts.query("track == 2 and chainage < 400").dropna(subset="height").iterrows())
    page.locator("#schedule").evaluate("box => box.scrollTop = 250")
    page.locator("#schedule tr.entry", has_text=name).click()
    assert name in page.locator("#name").text_content()
    section = page.locator("#section").text_content()
    assert all(
        f"{mast[one]:{form}} m" in section
        for one, form in (("wire_height", ".3f"), ("stagger", "+.3f"), ("height", ".2f"))
    )
    assert "Track 2, 0 to 400 m" in page.locator("#diagram").text_content()
    assert page.locator("#diagram .support").count() == 2 * len(masts.query("track == 2 and chainage < 400"))
    assert page.locator("#diagram .limit").count() == 4
    assert page.locator("#diagram .passed").count() == len(passed.query("track == 2 and start < 400")) > 0
    # The track is at the middle, so the mast's foot is drawn on the side where it stands.
    foot, wire = (page.locator("#section circle[r='3.5']").nth(n).bounding_box()["x"] for n in (1, 0))
    assert (foot > wire) == (mast["offset"] < 0)


def test_every_sheet_and_the_whole_schedule_print_on_a4(page, demo):
    page.goto((demo / "report.html").as_uri())
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert (
        page.locator("#paper .sheets svg").count() == 4 and page.locator("#paper .sections svg").count() == 1
    )
    masts = (table_in(demo)["class"] == "mast").sum()
    assert page.locator("#paper table").last.locator("tbody tr").count() == masts
    plain = sheets_of_paper(page)
    page.check("#all-sections")
    assert 3 <= plain < sheets_of_paper(page) <= plain + masts / 4


def test_each_intrusion_has_its_picture(page, demo):
    listed = pd.read_csv(demo / "clearance/intrusions.csv")
    page.goto((demo / "clearance/clearance.html").as_uri())
    assert (
        page.locator("figure image").count() == len(listed) + 1
        and "A train" in page.locator("figure").last.text_content()
    )
    page.locator("tr.row").nth(1).click()
    assert f"{100 * listed['depth'][1]:.0f} cm deep" in page.locator("figure.chosen").text_content()
    assert 1 <= sheets_of_paper(page) <= 3
