import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from shotrank_workers.web.app import create_app

TOKEN = "correct-horse-battery-staple"


def test_no_request_that_the_description_suggests_is_a_server_error(
    trained, open_collection, without_neural
):
    app = create_app(open_collection("trained", token=TOKEN))
    schema = schemathesis.openapi.from_asgi("/openapi.json", app)
    shot = trained.browse.shots(n=1)[0]
    real = {"concept": "snow", "shot_id": shot.shot_id, "video_id": shot.video_id, "job_id": 1}
    operations = [result.ok() for result in schema.get_all_operations()]
    statuses = set()

    @settings(max_examples=12, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
    @given(data=st.data(), with_real_names=st.booleans())
    def fuzz(cases, data, with_real_names):
        case = data.draw(cases)
        # Invented names rarely exist, and would leave most code behind a 404.
        for part in (case.path_parameters, case.query, case.body) if with_real_names else ():
            if isinstance(part, dict):
                part.update({name: real[name] for name in real.keys() & part.keys()})
        checks = [not_a_server_error, response_schema_conformance]
        response = case.call_and_validate(
            headers={"Authorization": f"Bearer {TOKEN}"}, checks=checks, timeout=600
        )
        statuses.add(response.status_code)

    for operation in sorted(operations, key=lambda it: it.method.lower() in ("patch", "delete")):
        modes = schemathesis.GenerationMode
        fuzz(st.one_of(operation.as_strategy(generation_mode=mode) for mode in modes))

    assert {200, 201, 202, 204, 400, 403, 404, 422} <= statuses
