"""Has a real Jupyter kernel record two cells, and writes the first one's page to `cell.html`."""

from pathlib import Path

from jupyter_client.manager import run_kernel

with run_kernel() as kernel:

    def run(cell):
        shown = []
        reply = kernel.execute_interactive(cell, output_hook=lambda it: shown.append(it["content"]))
        assert reply["content"]["status"] == "ok", reply
        pages = [it["data"]["text/html"] for it in shown if "text/html" in it.get("data", ())]
        return pages, "".join(it.get("text", "") for it in shown)

    run("%load_ext irdump\nimport kernels")
    (page,), _ = run("%%irdump first\nkernels.build('fine')")
    Path("cell.html").write_text(page)
    (page,), said = run("%%irdump second\nkernels.build('narrow')")
    assert "irdump: the compiler crashed in pass convert-triton-gpu-to-llvm" in said, said
    _, said = run("kernels.build('fine'); print(len(first.failures), len(second.failures))")
    assert said.endswith("0 1\n"), said
