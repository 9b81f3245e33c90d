"""Import of farmers and plots from spreadsheets."""

import re

import pandas as pd
import pytest

from leafscout.errors import LeafscoutError
from leafscout.service.domain.roster_import import import_roster
from leafscout.service.domain.roster_parsing import read_roster
from leafscout.service.models import Plot, User
from tests.service.cooperative import create_browser_client, make_uploaded_file

SHEET = """Members 2026

Name;Member No;Village;Expert;Plot;Crop;Area (ha);Lat;Lon
Grower A;7;Hill;first expert;Top;Tea;0,5;-0,41;35,2
grower a;7;;;Bottom;Maize;;;
Grower B;;Hill;;;;;;
Grower B;;Valley;;;Beans;;;
"""


@pytest.fixture
def import_text(service, tmp_path):
    def import_text(text):
        path = tmp_path / "members.csv"
        path.write_text(text)
        roster = read_roster(path)
        import_roster(roster)
        return roster

    return import_text


def list_farmers(field="name"):
    return list(User.objects.filter(role="farmer").order_by("pk").values_list(field, flat=True))


def preview_file(client, content, name="members.csv"):
    return client.post("/import/", {"sheet": make_uploaded_file(content, name)})


def confirm_preview(client, page):
    signed_roster = re.search(r'name="roster" value="([^"]+)"', page.text)[1]
    return client.post("/import/", {"roster": signed_roster}, follow=True)


@pytest.mark.slow
def test_a_spreadsheet_as_people_save_it_imports_once(cooperative, service, tmp_path):
    sheet = tmp_path / "members.csv"
    sheet.write_text(SHEET)
    dry_run = service.run_command("import-farmers", sheet, "--dry-run")
    assert dry_run.stderr.strip() == "Would add 3 farmers and 3 plots."
    assert (
        service.run_command("import-farmers", sheet).stderr.strip()
        == "Added 3 farmers and 3 plots."
    )
    workbook = tmp_path / "members.xlsx"
    pd.read_csv(sheet, sep=";", skiprows=2, dtype=str).to_excel(workbook, index=False)
    client = create_browser_client(cooperative.admin)
    page = preview_file(client, workbook.read_bytes(), workbook.name)
    assert "to be added" not in page.text
    assert "Added 0 farmers and 0 plots" in confirm_preview(client, page).text
    plot = Plot.objects.get(name="Top")
    assert plot.crop == "tea"
    assert plot.hectares == 0.5
    assert plot.coordinates == (-0.41, 35.2)
    assert list(plot.farm.farmer.experts.all()) == [cooperative.expert]


def test_the_import_page_previews_and_adds_only_on_confirmation(cooperative):
    client = create_browser_client(cooperative.admin)
    content = b"farmer,crop,Soil\n<b>Grower</b>,tea,loam\nFirst farmer,,\nTotal,,\n"
    page = preview_file(client, content)
    assert len(list_farmers()) == 2
    assert page.text.count("to be added") == 2
    assert page.text.count("already listed") == 1
    assert "&lt;b&gt;Grower" in page.text
    assert re.search("members.csv: unused columns: .?soil", page.text, re.IGNORECASE)
    assert "members.csv, line 4: skipped" in page.text
    assert client.post("/import/", {"roster": "altered"}).status_code == 422
    assert "Added 1 farmers and 1 plots" in confirm_preview(client, page).text
    assert list_farmers()[2:] == ["<b>Grower</b>"]


def test_leading_zeros_that_a_spreadsheet_dropped_double_no_farmer(import_text):
    for numbers in ("007,0712", "7,712", "7.0,712.0"):
        import_text(f"farmer,member,phone\nA,{numbers}")
    assert list_farmers("member") == ["007"]
    assert list_farmers("phone") == ["0712"]


@pytest.mark.parametrize("heading", ["Membership No.", "Farmer code", "Phone No", "Tel."])
def test_namesakes_with_different_numbers_are_two_farmers(import_text, heading):
    import_text(f"Name,{heading},Village,Crop\nGrower,031,Hill,tea\nGrower,032,Hill,maize")
    assert list_farmers() == ["Grower", "Grower"]


@pytest.mark.parametrize(
    ("heading", "first", "second"),
    [("National ID", "A1", "B2"), ("Surname", "A", "B"), ("Cédula", "1234567", "7654321")],
)
def test_namesakes_that_differ_in_an_unused_identifier_are_refused(
    import_text, heading, first, second
):
    with pytest.raises(LeafscoutError, match="line 3: line 2 also has 'Grower', with another"):
        import_text(f"Name,{heading},Crop\nGrower,{first},tea\nGrower,{second},maize")


def test_unused_plot_details_do_not_split_a_farmer(import_text):
    import_text("Name,Crop,No of trees,Planted\nGrower,tea,200,2019\nGrower,coffee,300,2021")
    assert list_farmers() == ["Grower"]


@pytest.mark.parametrize(
    "text",
    [
        "Name:,Hill Cooperative\n\nfarmer,member,crop\nA,1,tea\nB,2,tea",
        "farmer,member,hectares,crop\nA,1,2,tea\nB,2,3,tea\nTOTAL,,5\nThe secretary,,",
        "farmer,member,hectares,crop\nA,1,2,tea\nHill subtotal,,2\nB,2,3,tea\nGrand total:,2,5",
        "member,farmer,hectares,crop\n1,A,2,tea\n2,B,3,tea\nTotal,,5",
        "S/N,farmer,hectares,crop\n1,A,2,tea\n2,B,3,tea\nTotal,,5",
        "farmer,village\nA,Hill\nB,\nPrepared by the clerk,",
        "farmer\nA\nB\nTotal",
        "farmer,hectares\n,-\nA,\nB,",
        "farmer,soil\nA,loam\nSubtotal,\nB,clay",
    ],
)
def test_titles_totals_and_notes_are_not_farmers(import_text, text):
    import_text(text)
    assert list_farmers() == ["A", "B"]


def test_a_member_whose_name_contains_total_is_a_farmer(import_text):
    import_text("farmer,member\nTotal Care Farm,1")
    assert list_farmers() == ["Total Care Farm"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("farmer,phone\nA,2.55713E+11", "line 2: phone is '2.55713E"),
        ("farmer;member\nA;1,23457E+12", "line 2: member is '1,23457E"),
        ("farmer,member\nHill zone,\nA,1\nB,2", "line 2: 'Hill zone' is the only cell"),
        ('farmer,note\nA,"new\nB,\n', "line 2"),
    ],
)
def test_a_corrupt_or_ambiguous_row_is_refused(import_text, text, reason):
    with pytest.raises(LeafscoutError, match=reason):
        import_text(text)
    assert list_farmers() == []


def test_every_sheet_is_read_or_named(service, tmp_path):
    path = tmp_path / "members.xlsx"
    sheets = {
        "Hill": {"farmer": ["A", "Total"], "phone": [255713000001, None]},
        "Notes": {"remark": ["none"]},
        "Valley": {"village": ["Valley"], "name": ["B"]},
    }
    with pd.ExcelWriter(path) as workbook:
        for name, columns in sheets.items():
            pd.DataFrame(columns).to_excel(workbook, sheet_name=name, index=False)
    roster = read_roster(path)
    import_roster(roster)
    assert list_farmers() == ["A", "B"]
    assert list_farmers("phone") == ["255713000001", ""]
    assert "'Notes' was not read" in roster.warnings[0]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("Grower C;7;;;;;;;", "member 7 is 'grower a'"),
        ("Grower C;;;nobody;;;;;", "there is no expert 'nobody'"),
        ("Grower C;;;;Top;;;;", "crop: This field cannot be blank"),
        ("Grower C;;;;Top;Tea;1,250;;", "hectares is '1,250'"),
        ("Grower C;;;;Top;Tea;;95;10", "latitude: Ensure"),
        ("Grower C;;;;Top;Tea;;5;", "Give both"),
        ("Grower B;;Valley;;;Beans;2;;", "line 7 has the same plot"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(cooperative, import_text, row, reason):
    with pytest.raises(LeafscoutError, match=f"line 8: {reason}"):
        import_text(SHEET + row)
    assert User.objects.count() == 5
