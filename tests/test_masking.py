import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.masking import MASK, mask

# Built from parts, so that no scanner takes this file for a leak.
BODY = "a1B2c3D4" * 5
SECRETS = [
    "sk-" + BODY,
    "sk-ant-api03-" + BODY,
    "sk_live_" + BODY,
    "ghp_" + BODY,
    "github_pat_" + BODY,
    "glpat-" + BODY,
    "xoxb-" + BODY,
    "AKIA" + "A1B2" * 4,
    "AIza" + BODY,
    "hf_" + BODY,
    "npm_" + BODY,
    f"eyJ{BODY}.{BODY}.{BODY}",
    f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n-----END RSA PRIVATE KEY-----",
    f"-----BEGIN PRIVATE KEY-----\n{BODY}\n{BODY}",
]


@pytest.mark.parametrize("secret", SECRETS)
def test_a_known_shape_is_masked_and_its_surroundings_kept(secret):
    assert mask(f"it failed with {secret}, twice") == f"it failed with {MASK}, twice"


@pytest.mark.parametrize(
    "frame",
    [
        "Authorization: Bearer {}",
        "postgres://app:{}@db/shop",
        "AWS_SECRET_ACCESS_KEY={}",
        '{{"password": "{}"}}',
        "DB_PASSWORD = '{}'",
    ],
)
def test_a_value_is_masked_by_its_place(frame):
    assert mask(frame.format(BODY)) == frame.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        "token = read_token_v2()",
        "password = settings2.password",
        "the task-runner-configuration-loader and sk-learn-style-estimator-api",
        "commit 9454c30f00ba4e0c8b1d2a3f4e5d6c7b8a9f0e1d",
        "max_token: 12345678",
        "http://localhost:8080/a@b",
    ],
)
def test_ordinary_text_is_kept(text):
    assert mask(text) == text


@given(st.lists(st.sampled_from([*SECRETS, " ", "token=", "://u:", "@", "Bearer ", "x1"])))
def test_masking_twice_changes_nothing_more(parts):
    once = mask("".join(parts))
    assert mask(once) == once
