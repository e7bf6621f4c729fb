"""Text that a reader can open or choose, and the comments under a post."""

import pytest
from support.single_pages import page, prose

POST = "<title>Bridge opens today</title><meta name=date content=2020-01-01>"
BODY = f"<h1>Bridge opens today</h1><div class=entry-content>{prose('bridge', 9)}"
PLACES = {
    "under body": f"<h1>Help</h1>{prose('shop')}%s",
    "beside an article": f"<main><article>{prose('shop', 9)}</article>%s</main>",
    "in a post": f"{POST}<article>{BODY}%s{prose('toll')}</div></article>",
    "after a post": f"{POST}<main>{BODY}</div><section>%s</section></main>",
}
OPENABLE = {
    "details": "<details><summary class=btn>Asked</summary>Answered</details>",
    "links": "<details><summary>Asked</summary><ul><li><a href=/f>Answered</a></ul></details>",
    "figure": "<figure><details><summary>Asked</summary>Answered</details></figure>",
    "hidden": "<button aria-controls=a>Asked</button><div id=a hidden>Answered <a href=/x>here</a></div>",
    "styled": "<button aria-controls=a>Asked</button><div id=a class=hidden aria-hidden=true>Answered</div>",
    "unnamed": "<div><button aria-expanded=false>Asked</button><div hidden>Answered</div></div>",
    "heading": "<h2><button class=accordion-button data-bs-target=#a>Asked</button></h2><div id=a>Answered</div>",
    "link": "<p>Asked <a data-bs-toggle=collapse href=#a>more</a></p><div id=a hidden>Answered</div>",
    "only price": "<form><label>Asked</label><select><option>Answered, 40 €</select></form>",
    "select": "<form><label>Asked</label><select hidden><option>Answered<option>Not</select></form>",
}  # fmt: skip


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("kind", OPENABLE)
def test_what_a_reader_can_open_is_kept_with_its_label(kind, place):
    text = page(PLACES[place] % OPENABLE[kind]).text
    assert "Asked" in text and "Answered" in text


@pytest.mark.parametrize(
    "html",
    [
        "<button aria-controls=a>Menu</button><div id=a hidden><a href=/x>Shop</a></div>",
        "<button aria-controls=a>Sign in</button><dialog id=a><p>Your name</dialog>",
        "<select><option value=''>Go to<option value=/a>May<option value=/b>June</select>",
    ],
)
def test_menus_and_dialogs_stay_closed(html):
    assert page(prose("shop") + html).text == page(prose("shop")).text


def test_a_section_on_consent_is_no_banner():
    html = f"<main>{prose('shop')}<div class=consent><p>%s</p></div>{prose('toll')}</main>"
    assert "must sign" in page(html % "Patients must sign first.").text
    assert "cookies" not in page(html % "We use cookies.").text


def test_a_warning_in_an_aside_of_the_main_part_is_kept():
    html = f"<main><h1>Syrup</h1><div>{prose('shop')}</div><aside>%s</aside></main>"
    assert "drowsy" in page(html % "It may make you drowsy, so do not drive.").text
    assert "offers" not in page(html % "See all <a href=/o>our offers</a> of this week.").text


def test_options_are_a_list_of_plain_text():
    options = "<option>S, 4 €<optgroup label=Tall><option label='&lt;b>M'><option hidden>Choose"
    assert page(f"<select>{options}</select>").markdown == "- S, 4 €\n- Tall: \\<b>M"


def test_a_shadow_tree_is_read_in_the_order_in_which_it_is_shown():
    inner = (
        "<x-b><template shadowrootmode=closed><p>Costs <slot></slot></template><slot></slot></x-b>"
    )
    tree = f"<h2><slot name=t>Untitled</slot></h2>{inner}<p><slot name=n>No note</slot>"
    html = f"<x-a><template shadowrootmode=open>{tree}</template>4 €<i slot=t>Oar</i></x-a>"
    assert page(f"{html}<template><p>Unused</template>").text == "Oar\n\nCosts 4 €\n\nNo note"


@pytest.mark.parametrize("code", ["", "<pre>x = 1</pre>"])
@pytest.mark.parametrize("count", [1, 3])
def test_the_comments_of_any_post_end_its_markdown(code, count):
    comment = "<li id=comment-{0}><footer><time>May</time> Ann{0}</footer><p>Remark{0}"
    comments = f"<h2>Responses</h2><ol>{''.join(map(comment.format, range(count)))}</ol>"
    form = "<div id=respond><h3>Leave a reply</h3><form class=comment-form>Your name</form></div>"
    below = f"<section><div class=comments>{comments}{form}</div></section>"
    found = page(f"{POST}<main>{BODY}{code}</div>{below}</main>")
    assert found.text.endswith("x = 1" if code else "part 8 of it.")
    said = [f"May Ann{n}\n\nRemark{n}" for n in range(count)]
    assert found.markdown.partition("\n\n## Comments\n\n")[2] == "\n\n".join(said)
