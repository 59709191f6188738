"""Lines for saved.compose() that describe the requests of process 1, as its libraries would."""

from saved import compose

TASKS = "System.Threading.Tasks.TplEventSource"


def activity(*path):
    """The id of the path, in hex. It uses the four-byte form for every number over 10."""
    text = ""
    for number in path:
        if number <= 10:
            text += f"{number:x}"
        else:
            text += ("f" if len(text) % 2 else "f0") + number.to_bytes(4, "little").hex()
    return text.ljust(32, "0")


def word(text):
    return str(text).replace(" ", "~")


class Service:
    """Each method adds the events of one step. `ms` is the time, and `request` a number from 1 up."""

    def __init__(self, threads=(11, 12, 13), coverage=2):
        self.lines = ["0 1 0 Process Name=web", f"0 1 0 RequestCoverage Coverage={coverage}"]
        for tid in threads:
            self.lines += [f"0 1 {tid} ThreadName Name=.NET~TP~Worker", f"0 1 {tid} SwitchIn"]
        self.tasks = 0

    def add(self, ms, tid, event, ids=(), **fields):
        described = (f"{name}:{'i32' if isinstance(value, int) else 'text'}={word(value)}"
                     for name, value in fields.items())
        self.lines.append(f"{ms} 1 {tid} {event} #{activity(*ids)} {' '.join(described)}")

    def diagnose(self, ms, tid, request, name, **arguments):
        pairs = " ".join(f"Key{i}:text=dntrace_{key} Value{i}:text={word(value)}"
                         for i, (key, value) in enumerate(arguments.items()))
        self.lines.append(f"{ms} 1 {tid} Microsoft-Diagnostics-DiagnosticSource/Event #{activity(1, request)} "
                          f"Source:text=x Name:text=x.{name} Count:u16={len(arguments)} {pairs}")

    def switch(self, ms, tid, *path):
        self.lines.append(f"{ms} 1 {tid} {TASKS}/SetActivityId NewId:guid={activity(*([1, *path] if path else []))}")

    def start(self, ms, tid, request, path, values=""):
        """With None for `values`, no endpoint matches."""
        self.switch(ms, tid, request)
        self.add(ms, tid, "Microsoft.AspNetCore.Hosting/RequestStart", (1, request), method="GET", path=path)
        if values is not None:
            self.diagnose(ms, tid, request, "EndpointMatched", values=values, trace=f"{request:032x}")

    def stop(self, ms, tid, request, status=200):
        self.diagnose(ms, tid, request, "EndRequest", status=status)
        self.switch(ms, tid)
        self.add(ms, tid, "Microsoft.AspNetCore.Hosting/RequestStop", (1, request))

    def whole(self, ms, request, path, values="", takes=1, status=200):
        self.start(ms, 11, request, path, values)
        self.stop(ms + takes, 11, request, status)

    def suspend(self, ms, tid, *methods):
        """Returns the task of an async method such as "Cart.Add". With several, the name fits them all."""
        self.tasks += 1
        name = "Task.Delay" if methods == ("Task.Delay",) else f"Async: <{methods[0].split('.')[-1]}>d__1"
        self.add(ms, tid, f"{TASKS}/TraceOperationBegin", TaskID=self.tasks, OperationName=name)
        if name != "Task.Delay":
            self.lines[-1] += "".join(f" @Shop!{method}.MoveNext()" for method in methods)
        return self.tasks

    def resume(self, ms, tid, task, completes=False):
        self.add(ms, tid, f"{TASKS}/TraceSynchronousWorkBegin", TaskID=task, Work=0 if completes else 2)

    def call(self, ms, tid, request, number, path):
        self.add(ms, tid, "System.Net.Http/RequestStart", (1, request, number),
                 scheme="https", host="stock", port=443, pathAndQuery=path)

    def answer(self, ms, tid, request, number, status=200):
        self.add(ms, tid, "System.Net.Http/RequestStop", (1, request, number), statusCode=status)

    def query(self, ms, tid, request, number, sql, takes):
        """A synchronous one."""
        self.switch(ms, tid, request, number)
        self.add(ms, tid, "Npgsql.Sql/CommandStart", (1, request, number), sql=sql)
        self.switch(ms + takes, tid, request)
        self.add(ms + takes, tid, "Npgsql.Sql/CommandStop", (1, request, number))

    def awaiting_call(self, ms, request, takes, method="Cart.Price"):
        """A whole request that computes for 1 ms on either side of a call."""
        self.start(ms, 11, request, "/price")
        self.call(ms + 1, 11, request, 1, f"/items/{request}")
        task = self.suspend(ms + 1, 11, method)
        self.switch(ms + 1, 11)
        self.switch(ms + 1 + takes, 12, request)
        self.answer(ms + 1 + takes, 12, request, 1)
        self.resume(ms + 1 + takes, 12, task)
        self.stop(ms + 2 + takes, 12, request)

    def pause(self, start, end):
        self.lines += [f"{start} 1 13 GCSuspendEEBegin Reason=1", f"{start} 1 13 GCSuspendEEEnd",
                       f"{start} 1 13 GCStart Count=1", f"{end} 1 13 GCRestartEEBegin", f"{end} 1 13 GCRestartEEEnd"]

    def trace(self, directory):
        end = max(float(line.split()[0]) for line in self.lines) + 1
        return compose(directory / "web.nettrace", "\n".join([*self.lines, f"{end} 0 0 End Reason=done"]))
