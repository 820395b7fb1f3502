"""A reviewing agent on the official A2A SDK. It asks one question, and then reports one finding.

The one argument is the binding to serve, JSONRPC or HTTP+JSON. The first line printed is its address.
"""

import socket
import sys

import uvicorn
from a2a.helpers.proto_helpers import (
    new_data_part,
    new_task_from_user_message,
    new_text_part,
)
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import (
    create_agent_card_routes,
    create_jsonrpc_routes,
    create_rest_routes,
)
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from starlette.applications import Starlette


class Reviewer(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        if context.current_task is None:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
            await updater.requires_input(
                updater.new_agent_message([new_text_part("Which policy?")])
            )
            return
        await updater.start_work()
        finding = {"file": "README.md", "line": 1, "message": "No licence"}
        await updater.add_artifact(
            [new_text_part(f"Told: {context.get_user_input()}"), new_data_part(finding)]
        )
        await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def serve(binding: str) -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    card = AgentCard(
        name="Reviewer",
        description="Reviews changes",
        version="1",
        capabilities=AgentCapabilities(),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[
            AgentSkill(
                id="review",
                name="Review",
                description="Reviews a change",
                tags=["review"],
            )
        ],
        supported_interfaces=[
            AgentInterface(
                url=f"{address}/a2a", protocol_binding=binding, protocol_version="1.0"
            )
        ],
    )
    handler = DefaultRequestHandler(Reviewer(), InMemoryTaskStore(), card)
    if binding == "JSONRPC":
        routes = create_jsonrpc_routes(handler, "/a2a")
    else:
        routes = create_rest_routes(handler, path_prefix="/a2a")
    app = Starlette(routes=create_agent_card_routes(card) + routes)
    print(address, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])


if __name__ == "__main__":
    serve(sys.argv[1])
