"""A model server that also speaks the files and batches routes.

A batch ends when it is first polled, unless `holding` is set. `endings` scripts the next batches: each is a status
and how many requests get done, or a dictionary, which is the error of a batch that fails. `on_create` may spoil the
response to a batch that has been made.
"""

import json
import time
from collections import deque
from email import message_from_bytes
from urllib.parse import parse_qs, urlsplit

from tests.model_server import ModelServer, Request, Response, completion, error


class BatchServer(ModelServer):
    def __init__(self, model):
        super().__init__(self._route)
        self.model, self.holding, self.endings = model, False, deque()
        self.on_create = lambda response: response
        self.files, self.batches, self.lines, self.billed = {}, {}, {}, []
        self.uploads = []

    @property
    def sizes(self):
        return [len(lines) for lines in self.lines.values()]

    def _route(self, request):
        url = urlsplit(request.path)
        match request.method, url.path.split("/")[2:]:
            case "POST", ["chat", "completions"]:
                return self.model(request)
            case "POST", ["files"]:
                return self._upload(request)
            case "GET", ["files", file_id, "content"] if file_id in self.files:
                return Response(self.files[file_id])
            case "DELETE", ["files", file_id]:
                return Response({"id": file_id, "deleted": bool(self.files.pop(file_id, None))})
            case "POST", ["batches"]:
                return self.on_create(Response(self._create(request.body)))
            case "GET", ["batches"]:
                return self._list(parse_qs(url.query))
            case "GET", ["batches", batch_id] if batch_id in self.batches:
                return Response(self._poll(self.batches[batch_id]))
            case "POST", ["batches", batch_id, "cancel"]:
                self.batches[batch_id]["status"] = "cancelling"
                return Response(self.batches[batch_id])
        return error(404, "No such thing.")

    def _upload(self, request):
        form = message_from_bytes(f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode() + request.raw)
        parts = {
            p.get_param("name", header="content-disposition"): p.get_payload(decode=True) for p in form.get_payload()
        }
        assert parts["purpose"] == b"batch"
        self.uploads.append(parts["file"])
        self.files[file_id := f"file-{len(self.uploads)}"] = parts["file"]
        return Response({"id": file_id})

    def _create(self, body):
        lines = [json.loads(line) for line in self.files[body["input_file_id"]].splitlines()]
        assert {(line["method"], line["url"], body["completion_window"]) for line in lines} == {
            ("POST", body["endpoint"], "24h")
        }
        batch = {"id": f"batch-{len(self.batches)}", "status": "validating", "created_at": int(time.time()), **body}
        self.batches[batch["id"]], self.lines[batch["id"]] = batch, lines
        return batch

    def _list(self, query):
        ids = list(self.batches)[::-1]
        ids = ids[ids.index(query["after"][0]) + 1 :] if "after" in query else ids
        limit = int(query["limit"][0])
        return Response({"data": [self.batches[one] for one in ids[:limit]], "has_more": len(ids) > limit})

    def _poll(self, batch):
        if batch["status"] == "cancelling":
            self._end(batch, "cancelled", len(self.lines[batch["id"]]) // 3)
        elif batch["status"] in ("validating", "in_progress"):
            batch["status"] = "in_progress"
            if not self.holding:
                ending = self.endings.popleft() if self.endings else ("completed", None)
                if isinstance(ending, dict):
                    batch |= {"status": "failed", "errors": {"data": [ending]}}
                else:
                    self._end(batch, *ending)
        return batch

    def _end(self, batch, status, done):
        lines, files = self.lines[batch["id"]], {"output": [], "error": []}
        for line in lines[:done]:
            reply = self.model(Request("POST", line["url"], {}, json.dumps(line["body"]).encode()))
            reply = completion(reply) if isinstance(reply, str) else reply
            self.billed += [line["custom_id"]] * (reply.status == 200)
            row = {"custom_id": line["custom_id"], "response": {"status_code": reply.status, "body": reply.body}}
            files["output" if reply.status == 200 else "error"].append(row | {"error": None})
        for line in lines[len(lines[:done]) :] if status != "completed" else ():
            files["error"].append(
                {"custom_id": line["custom_id"], "response": None, "error": {"code": f"batch_{status}"}}
            )
        for name, rows in files.items():
            if rows:
                batch[f"{name}_file_id"] = file_id = f"{batch['id']}-{name}"
                self.files[file_id] = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows[::-1]).encode()
        batch |= {"status": status, "request_counts": {"total": len(lines), "completed": len(files["output"])}}
