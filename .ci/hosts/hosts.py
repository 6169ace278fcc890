"""The hosts, and how each is told of the server and of the scripted model."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from model import SERVER_NAME, Anthropic, Api, Google, OpenAi
from sandbox import Sandbox

KEY = "dummy-key"
PROMPT = "Use the tools."


def codex(box: Sandbox, model_url: str) -> list[str]:
    box.env["MOCK_KEY"] = KEY
    target = f"{'url' if box.url else 'command'} = {json.dumps(box.target)}"
    box.write(
        ".codex/config.toml",
        f"""
        model = "mock"
        model_provider = "mock"
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        features = {{ apps = false, plugins = false }}
        [model_providers.mock]
        name = "mock"
        base_url = "{model_url}/v1"
        env_key = "MOCK_KEY"
        [mcp_servers.{SERVER_NAME}]
        {"# An entry that lacks its command." if box.tenon else target}
        required = true
        default_tools_approval_mode = "approve"
        """,
    )
    if box.tenon:
        box.install("codex", SERVER_NAME)
    return ["exec", "--skip-git-repo-check", PROMPT]


def gemini(box: Sandbox, model_url: str) -> list[str]:
    box.env |= {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": model_url}
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    }
    box.write(".gemini/settings.json", json.dumps(settings))
    box.write(".gemini/trustedFolders.json", json.dumps({str(box.work): "TRUST_FOLDER"}))
    arguments = ["--model", "gemini-2.5-pro", "--prompt", PROMPT]
    if box.tenon:
        box.install("gemini", SERVER_NAME)
        return [*arguments, "--approval-mode", "yolo"]
    box.run_host("mcp", "add", "--trust", "--transport", box.transport, SERVER_NAME, box.target)
    return arguments


def opencode(box: Sandbox, model_url: str) -> list[str]:
    for name in ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SHARE"]:
        box.env[f"OPENCODE_DISABLE_{name}"] = "1"
    box.env["npm_config_offline"] = "true"
    local = {"type": "local", "command": [box.target]}
    settings = {
        "model": "anthropic/claude-sonnet-4-5",
        "provider": {"anthropic": {"options": {"baseURL": f"{model_url}/v1", "apiKey": KEY}}},
    }
    servers = {"mcp": {SERVER_NAME: {"type": "remote", "url": box.url} if box.url else local}}
    box.write(
        ".config/opencode/opencode.json", json.dumps(settings | ({} if box.tenon else servers))
    )
    if box.tenon:
        box.install("opencode", SERVER_NAME)
    return ["run", "--print-logs", PROMPT]


def claude(box: Sandbox, model_url: str) -> list[str]:
    box.env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": model_url}
    box.env |= {"DISABLE_TELEMETRY": "1", "DISABLE_AUTOUPDATER": "1"}
    box.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
    box.env.setdefault("ENABLE_TOOL_SEARCH", "false")  # Or the model is shown only the names.
    target = [box.url] if box.url else ["--", box.target]
    if box.tenon:
        box.install("claude-code", SERVER_NAME)
    else:
        box.run_host("mcp", "add", "--transport", box.transport, SERVER_NAME, *target)
    debug_log = str(box.folder / "debug.log")
    return ["--print", PROMPT, "--allowedTools", f"mcp__{SERVER_NAME}", "--debug-file", debug_log]


@dataclass
class Agent:
    """The part of a host that talks to a model."""

    api: Api
    # Gets the model's URL, and gives the arguments that run the host.
    set_up: Callable[[Sandbox, str], list[str]]


@dataclass
class Host:
    package: str
    version: str
    program: str
    agent: Agent | None


HOSTS = {
    "claude": Host("@anthropic-ai/claude-code", "2.1.358", "claude", Agent(Anthropic(), claude)),
    "codex": Host("@openai/codex", "0.177.3", "codex", Agent(OpenAi(), codex)),
    "gemini": Host("@google/gemini-cli", "0.72.0", "gemini", Agent(Google(), gemini)),
    "opencode": Host("opencode-ai", "1.19.5", "opencode", Agent(Anthropic(), opencode)),
    "inspector": Host("@modelcontextprotocol/inspector", "2.19.0", "mcp-inspector", None),
}
