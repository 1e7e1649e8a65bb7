from contextlib import closing

import pytest

from tests.harness import Home
from tests.web.browser import Visitor, chromium
from tests.web.proxy import Proxy
from tests.web.shop import open_shop


# Not for the session: while Playwright is open, its event loop is in the way of other tests'.
@pytest.fixture(scope="package")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visitor(browser):
    made = Visitor(browser)
    yield made
    made.context.close()
    assert made.faults == []


@pytest.fixture
def page(visitor, agent):
    """A tab that is logged in to an agent with no jobs."""
    return visitor.log_in(agent)


@pytest.fixture
def proxy(visitor, agent):
    """The connection through which `visitor` is logged in to an agent with no jobs."""
    with closing(Proxy(agent.client.request("POST", "/web/link")["port"])) as made:
        visitor.log_in(agent, made.port)
        yield made


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A running agent with history and work in hand. Tests only look at it."""
    with Home(tmp_path_factory.mktemp("shop")) as home:
        open_shop(home, days=3)
        home.client.trigger("train-ranker")
        home.client.trigger("supplier-feed")
        yield home
