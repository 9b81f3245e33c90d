"""Count the expert actions that categorise five-categories.csv, starting from an empty database.

The photos are uploaded as farmers' reports, in equal batches. The simulated expert sees only the
photos on the groups page. An action is naming one group.
"""

import argparse
import csv
import random
import re
from collections import Counter

from tools.benchmarks.common import print_table
from tools.benchmarks.service_common import (
    PhoneClient,
    create_browser_session,
    create_farmers,
    create_service,
)
from tools.datasets.catalog import DATA_DIRECTORY

FARMER_COUNT = 10
ANALYSIS_TIMEOUT_SECONDS = 3600


def read_examples():
    """Return the (file, category) rows of five-categories.csv, shuffled."""
    with (DATA_DIRECTORY / "classes/five-categories.csv").open(encoding="utf-8") as file:
        examples = list(csv.reader(file))[1:]
    random.Random(0).shuffle(examples)
    return examples


def upload_examples(phones, examples):
    """Upload `examples` from `phones` in turn, and return the true category by photo ID."""
    category_by_id = {}
    for index, (file, category) in enumerate(examples):
        path = DATA_DIRECTORY / "classes" / file
        response = phones[index % len(phones)].upload_report(
            f"{path.stem}{index}", path.read_bytes()
        )
        category_by_id[response.json()["photos"][0]["id"]] = category
    return category_by_id


def name_groups(service, session, category_by_id):
    """Give each group the most common category of its displayed photos; return the group count."""
    url = f"{service.url}/groups/"
    sections = session.get(url).text.split("<section")[1:]
    for section in sections:
        displayed_ids = map(int, re.findall(r"/api/photos/(\d+)/", section))
        category_counts = Counter(category_by_id[photo_id] for photo_id in displayed_ids)
        photo_ids = re.search(r'name="photos" value="([^"]*)"', section)[1]
        form = {"photos": photo_ids, "category": category_counts.most_common(1)[0][0], "label": ""}
        session.post(url, form).raise_for_status()
    return len(sections)


def main():
    """Print the cumulative actions and accuracy after each batch."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("batches", nargs="?", type=int, default=1, help="the number of batches")
    batch_count = parser.parse_args().batches
    examples = read_examples()
    with create_service() as service:
        from leafscout.service.models import Photo

        plots, [expert] = create_farmers(FARMER_COUNT)
        phones = [PhoneClient(service, plot) for plot in plots]
        session = create_browser_session(expert)
        service.start()
        category_by_id = {}
        action_count = 0
        rows = []
        for batch_index in range(batch_count):
            category_by_id |= upload_examples(phones, examples[batch_index::batch_count])
            service.wait_until_idle(ANALYSIS_TIMEOUT_SECONDS)
            while group_count := name_groups(service, session, category_by_id):
                action_count += group_count
                service.wait_until_idle(ANALYSIS_TIMEOUT_SECONDS)
            photos = list(Photo.objects.all())
            correct_count = sum(photo.best_category == category_by_id[photo.pk] for photo in photos)
            named_count = Photo.objects.exclude(category="").count()
            rows.append(
                [len(photos), action_count, named_count, correct_count, correct_count / len(photos)]
            )
        print_table(["photos", "actions", "named by the expert", "correct", "accuracy"], rows)


if __name__ == "__main__":
    main()
