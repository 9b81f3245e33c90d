"""The `serve` command, and the `service` commands that administer its data."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from leafscout.cli.app import PhotosArgument, app
from leafscout.cli.console import print_message, show_progress
from leafscout.errors import LeafscoutError
from leafscout.io.storage_errors import translate_storage_errors

service_app = typer.Typer(no_args_is_help=True)
app.add_typer(
    service_app, name="service", help="Import, back up, restore or erase a service's data."
)

DataDirectoryOption = Annotated[
    Path, typer.Option(envvar="LEAFSCOUT_FOLDER", help="The service's data directory.")
]
FarmerIdArgument = Annotated[int, typer.Argument(help="The number shown on the farmer's page.")]
ArchivePathOption = Annotated[Path, typer.Option(help="The ZIP file to write.")]
_DEFAULT_DATA_DIRECTORY = Path("leafscout-data")
_EXPORT_NICENESS = 5  # so that requests are served first


@contextmanager
def _open_service(data_directory: Path, *, create: bool = False) -> Iterator[None]:
    """Open the service, and turn its errors into a message and an exit status."""
    try:
        from leafscout.service.runtime.faults import translate_faults
        from leafscout.service.runtime.startup import open_service

        with translate_storage_errors(data_directory):
            open_service(data_directory, create=create)
        with translate_storage_errors(), translate_faults():
            yield
    except ModuleNotFoundError as error:
        remedy = "In leafscout's source directory, run: pip install '.[service]'"
        print_message(f"Error: The service needs {error.name}, which is not installed. {remedy}")
        raise typer.Exit(2) from None
    except LeafscoutError as error:
        print_message(f"Error: {error}")
        raise typer.Exit(2) from None


@app.command("serve")
def run_service(
    data: DataDirectoryOption = _DEFAULT_DATA_DIRECTORY,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    url: Annotated[
        str, typer.Option(envvar="LEAFSCOUT_URL", help="The address that users reach it at.")
    ] = "",
    workers: Annotated[int, typer.Option(min=0, help="Workers that analyse photos.")] = 1,
) -> None:
    """Run the advisory service: farmers report, photos are tagged, experts answer."""
    os.environ["LEAFSCOUT_URL"] = url
    with _open_service(data, create=True):
        from leafscout.service.runtime import server

        server.run_server(host, port, workers, print_message)


@service_app.command("worker")
def run_worker(
    data: DataDirectoryOption = _DEFAULT_DATA_DIRECTORY,
    attached: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Run one more worker."""
    if attached:  # to `serve`, which holds the other end of stdin
        threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0)), daemon=True).start()
    with _open_service(data):
        from leafscout.service.runtime.worker import LeasingWorker

        LeasingWorker().run_until_stopped()


@service_app.command(hidden=True)
def export_graphs(data: DataDirectoryOption = _DEFAULT_DATA_DIRECTORY) -> None:
    """Export the ONNX files for phones. The web server runs this on demand."""
    os.nice(_EXPORT_NICENESS)
    with _open_service(data):
        from leafscout.service.app import graphs

        graphs.export_graphs()


@service_app.command("invite")
def invite_user(username: str, data: DataDirectoryOption = _DEFAULT_DATA_DIRECTORY) -> None:
    """Print a link with which an administrator or expert chooses a new password."""
    with _open_service(data):
        from leafscout.service.domain.tokens import create_invitation_link

        typer.echo(create_invitation_link(username))


@service_app.command()
def import_farmers(
    sheet: Path,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count what would be added, and change nothing.")
    ] = False,
    data: DataDirectoryOption = _DEFAULT_DATA_DIRECTORY,
) -> None:
    """Add or update farmers and plots from a spreadsheet."""
    with _open_service(data):
        from leafscout.service.domain.roster_import import import_roster
        from leafscout.service.domain.roster_parsing import read_roster

        roster = read_roster(sheet)
        for warning in roster.warnings:
            print_message(f"Warning: {warning}")
        result = import_roster(roster, dry_run=dry_run)
    verb = "Would add" if dry_run else "Added"
    print_message(
        f"{verb} {result.added_farmer_count} farmers and {result.added_plot_count} plots."
    )


@service_app.command()
def import_photos(
    photos: PhotosArgument,
    plot: Annotated[int | None, typer.Option(help="The number of the plot that they show.")] = None,
    labelled: Annotated[
        bool, typer.Option(help="Take confirmed labels from directory names, as `train` does.")
    ] = False,
    data: DataDirectoryOption = _DEFAULT_DATA_DIRECTORY,
) -> None:
    """Add old photos, for experts to label and the tagger to learn from."""
    with _open_service(data), show_progress("Importing") as progress:
        from leafscout.service.domain.photo_import import import_paths

        added_count, errors = import_paths(photos, plot, is_labeled=labelled, progress=progress)
    print_message(
        "\n".join([*errors, f"Added {added_count} photos. The workers will analyse them."])
    )
    raise typer.Exit(1 if errors else 0)


@service_app.command()
def import_tagger(tagger: Path, data: DataDirectoryOption = _DEFAULT_DATA_DIRECTORY) -> None:
    """Activate a tagger that `train` wrote."""
    with _open_service(data):
        from leafscout.service.domain import taggers

        print_message(f"Version {taggers.import_tagger(tagger).pk} is in use.")


@service_app.command("backup")
def back_up_service(
    out: ArchivePathOption, data: DataDirectoryOption = _DEFAULT_DATA_DIRECTORY
) -> None:
    """Write all records and photos to one file. The service may be running."""
    with _open_service(data), show_progress("Backing up") as progress:
        from leafscout.service.domain.backup import write_backup

        missing_names = write_backup(out, progress)
    print_message(
        "\n".join(
            [*(f"{name} is missing from the storage." for name in missing_names), f"Wrote {out}."]
        )
    )
    raise typer.Exit(1 if missing_names else 0)


@service_app.command("restore")
def restore_service(backup: Path, data: DataDirectoryOption = _DEFAULT_DATA_DIRECTORY) -> None:
    """Restore a backup, made on either kind of database, into an empty service."""
    with _open_service(data, create=True), show_progress("Restoring") as progress:
        from leafscout.service.domain.backup import restore_backup

        restore_backup(backup, progress)
    print_message(f"Restored {backup}.")


@service_app.command()
def export_farmer(
    farmer: FarmerIdArgument,
    out: ArchivePathOption,
    data: DataDirectoryOption = _DEFAULT_DATA_DIRECTORY,
) -> None:
    """Write all of one farmer's records, with their original photos."""
    with _open_service(data):
        from leafscout.service.domain import privacy

        privacy.export_farmer(privacy.get_farmer(farmer), out)
    print_message(f"Wrote {out}.")


@service_app.command()
def prune_frames(
    days: Annotated[
        int, typer.Option(min=1, max=36500, help="Keep frames up to this age in days.")
    ],
    data: DataDirectoryOption = _DEFAULT_DATA_DIRECTORY,
) -> None:
    """Permanently delete old camera frames. Their measurements and event images stay."""
    with _open_service(data):
        from leafscout.service.domain import privacy

        print_message(f"Deleted {privacy.prune_frames(days)} frames.")


@service_app.command()
def erase_farmer(
    farmer: FarmerIdArgument,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    data: DataDirectoryOption = _DEFAULT_DATA_DIRECTORY,
) -> None:
    """Permanently delete one farmer with all their records and photos."""
    with _open_service(data):
        from leafscout.service.domain import privacy

        user = privacy.get_farmer(farmer)
        question = f"Erase {user.name!r} and their {user.reports.count()} reports for good?"
        if not (yes or typer.confirm(question, err=True)):
            raise typer.Exit(2)
        privacy.erase_farmer(user)
    print_message("Erased. Earlier backups still hold their data.")
