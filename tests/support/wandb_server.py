"""A stand-in for wandb's server, on loopback, that keeps what arrives."""

import gzip
import json
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from wandb.sdk.lib.run_stopping import RunStopChecker

RunStopChecker.__init__.__kwdefaults__["poll_interval"] = 0.1  # the client would look for a stop every 15 s

KEY = "0123456789abcdef0123456789abcdef01234567"
SILENCE = 0  # in place of a status: the request is never answered
ENTITY = {"id": "entity", "name": "lab"}


@dataclass
class StoredRun:
    fields: dict = field(default_factory=dict)  # the latest displayName, groupName, config and so on
    lines: dict = field(default_factory=dict)  # of the history, by their offset
    summary: dict = field(default_factory=dict)
    exit_code: int | None = None

    @property
    def rows(self):
        return [json.loads(line) for _, line in sorted(self.lines.items())]


class WandbServer(ThreadingHTTPServer):
    """`api_status` answers the requests that start a run, and `stream_status` those that carry its rows."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environment = {"WANDB_BASE_URL": self.url, "WANDB_API_KEY": KEY}
        self.api_status = self.stream_status = 200
        self.runs = defaultdict(StoredRun)  # by id
        self.views, self.charts = {}, {}  # by name
        self.stop_pressed = set()  # the names of runs
        self.received = b""
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        super().__exit__(*error)

    def named(self, name):
        (run,) = [run for run in self.runs.values() if run.fields["displayName"] == name]
        return run

    def is_stopped(self, run_id):
        return self.runs[run_id].fields.get("displayName", "").partition(" #")[0] in self.stop_pressed

    def answer_stream(self, run_id, request):
        run, files = self.runs[run_id], request.get("files", {})
        if chunk := files.get("wandb-history.jsonl"):
            run.lines |= dict(enumerate(chunk["content"], chunk["offset"]))
        if chunk := files.get("wandb-summary.json"):
            run.summary = json.loads(chunk["content"][-1])
        run.exit_code = request.get("exitcode", run.exit_code)
        return {"stopped": self.is_stopped(run_id)}

    def answer_query(self, query, variables):
        project = {"id": "project", "name": "distq", "entity": ENTITY}
        if "upsertBucket" in query:
            run_id = variables.get("name") or variables["id"]
            run = self.runs[run_id]
            run.fields |= {key: value for key, value in variables.items() if value is not None}
            run.fields["displayName"] = variables.get("display_name") or run.fields.get("displayName")
            bucket = {"id": run_id, "name": run_id, "displayName": run.fields.get("displayName"), "project": project}
            return {"upsertBucket": {"bucket": bucket | {"historyLineCount": len(run.lines)}}}
        if "upsertView" in query:
            self.views[variables["name"]] = view = variables | {"id": variables["name"], "updatedAt": "2020-01-01"}
            return {"upsertView": {"view": view}}
        if "allViews" in query:
            edges = [{"node": view} for name, view in self.views.items() if name == variables["viewName"]]
            return {"project": {"allViews": {"edges": edges}}}
        if "createCustomChart" in query:
            name = f"{variables['entity']}/{variables['chartName']}"
            if self.charts.setdefault(name, spec := json.loads(variables["spec"])) is not spec:
                return None  # the name is taken
            return {"createCustomChart": {"chart": {"id": name}}}
        if "query Runs(" in query:
            edges = [{"node": self._public_run(name)} for name in self.runs if name in variables["filters"]]
            runs = {"edges": edges, "pageInfo": {"hasNextPage": False, "endCursor": None}, "totalCount": len(edges)}
            return {"project": {"runCount": len(edges), "readOnly": False, "runs": runs}}
        if "query Run(" in query:
            return {"project": {"run": self._public_run(variables["name"])}}
        if "RunResumeStatus" in query:
            return {"model": project | {"bucket": self._resume_status(variables["name"])}}
        if "RunStoppedStatus" in query:
            return {"project": {"run": {"stopped": self.is_stopped(variables["runId"])}}}
        if "createRunFiles" in query:
            files = [{"name": name, "uploadUrl": f"{self.url}/upload"} for name in variables["files"]]
            return {"createRunFiles": {"runID": "run", "uploadHeaders": [], "files": files}}
        if "createArtifact" in query:  # one that is already committed needs no upload
            return {"createArtifact": {"artifact": {"id": "artifact", "state": "COMMITTED", "artifactSequence": {}}}}
        if "artifact(" in query:
            return {"project": None}
        if "viewer" in query:
            return {"viewer": {"id": "user", "username": "user", "entity": ENTITY["name"]}}
        return {"serverInfo": {"features": []}}

    def _public_run(self, run_id):
        run = self.runs[run_id]
        state = "running" if run.exit_code is None else "failed" if run.exit_code else "finished"
        fields = {name: run.fields.get(name) for name in ("displayName", "config", "jobType", "description", "notes")}
        return fields | {"id": run_id, "name": run_id, "state": state, "summaryMetrics": json.dumps(run.summary)}

    def _resume_status(self, run_id):
        if run_id not in self.runs:
            return None
        self.runs[run_id].exit_code = None
        rows = self.runs[run_id].rows
        return {
            "id": run_id,
            "name": run_id,
            "config": "{}",
            "summaryMetrics": "{}",
            "wandbConfig": json.dumps({"t": 1}),  # the client takes a run without telemetry for one that never began
            "historyLineCount": len(rows),
            "historyTail": json.dumps([json.dumps(row) for row in rows[-1:]]),
            "eventsLineCount": 0,
            "eventsTail": "[]",
            "logLineCount": 0,
        }


class _Handler(BaseHTTPRequestHandler):
    def do_PUT(self):
        self._read()
        self._send(200, {})

    def do_POST(self):
        server, body, streaming = self.server, self._read(), self.path.endswith("/file_stream")
        status = server.stream_status if streaming else server.api_status
        if status == SILENCE:
            server.closing.wait()
        elif status != 200:
            self._send(status, {"errors": [{"message": "no"}]})
        elif streaming:
            self._send(200, server.answer_stream(self.path.split("/")[-2], json.loads(body)))
        elif self.path == "/graphql":
            request = json.loads(body)
            self._send(200, {"data": server.answer_query(request["query"], request.get("variables") or {})})
        else:
            self._send(200, {})

    def _read(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        self.server.received += body
        return body

    def _send(self, status, content):
        with suppress(ConnectionError):  # the client may have given up
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

    def log_message(self, *arguments):
        pass
