from dataclasses import asdict

import anyio
import click

from ldd_mcp.cli.options import json_option, project_option, say, say_json, with_endpoint
from ldd_mcp.config import Endpoint
from ldd_mcp.doctor.clients import check_clients
from ldd_mcp.doctor.diagnosis import Diagnosis
from ldd_mcp.doctor.lessons import check_lessons
from ldd_mcp.doctor.project import (
    check_embedding,
    check_git,
    check_model,
    check_settings,
    check_store,
)
from ldd_mcp.project import find_project
from ldd_mcp.text import pluralize


@click.command("doctor")
@project_option
@json_option
@with_endpoint
def command(project: str | None, as_json: bool, endpoint: Endpoint | None) -> None:
    """Test the set-up, and give the repair for each fault.

    Checks the settings, the store and the lessons' triggers, and starts the server as each client
    would. A model, if one is named, is sent one short request. Changes nothing. Exit status 1
    means a fault.
    """
    place = find_project(project)
    diagnoses: list[Diagnosis] = []

    def report(diagnosis: Diagnosis) -> None:
        diagnoses.append(diagnosis)
        if not as_json:
            text = diagnosis.text.replace("\n", "\n" + " " * 7)
            say(f"{diagnosis.status:<7}{diagnosis.subject}: {text}")

    async def examine() -> None:
        settings, diagnosis = check_settings(place)
        report(diagnosis)
        report(check_store(place))
        if refusal := check_git(place):
            report(refusal)
        for diagnosis in check_lessons(place, settings):
            report(diagnosis)
        report(await check_model(endpoint, settings))
        if embedding := check_embedding():
            report(embedding)
        async for diagnosis in check_clients(place.root):
            report(diagnosis)

    anyio.run(examine)
    faults = sum(diagnosis.status == "fault" for diagnosis in diagnoses)
    if as_json:
        listed = [asdict(diagnosis) for diagnosis in diagnoses]
        say_json({"project": str(place.root), "faults": faults, "findings": listed})
    else:
        say(f"{pluralize(faults, 'fault') if faults else 'No faults'} in {place.root}.")
    if faults:
        raise SystemExit(1)
