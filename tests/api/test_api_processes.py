"""What only a fresh process shows: imports, forks, and threads that outlive the main one."""

import os
import subprocess
import sys

import pytest


def run(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_default_fit_imports_nothing_heavy():
    code = """
import sys, warnings
warnings.simplefilter("error")
import scipy.linalg, scipy.special
unavoidable = set(sys.modules)  # older SciPy loads scipy.sparse by itself
import mdcp
people = mdcp.datasets.load_nhanes()[:1500]
mdcp.regress("bmi ~ age + sex + log(waist)", people).predict(people)
mdcp.classify("sex ~ age + waist", people).predict(people)
heavy = "sklearn scipy.stats scipy.optimize scipy.sparse formulaic jinja2 joblib tqdm matplotlib"
print([name for name in heavy.split() if name in sys.modules.keys() - unavoidable])
"""
    assert run(code) == "[]"


def test_a_thread_that_outlives_the_main_one_can_predict():
    code = """
import threading, mdcp
rows = mdcp.datasets.make_gaussian_regression(70_000, 3)
fit = mdcp.regress("y ~ .", rows[:300], model="linear", n_jobs=2)
main = threading.main_thread()
threading.Thread(target=lambda: (main.join(), print(len(fit.predict(rows))))).start()
"""
    assert run(code) == "70000"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_while_another_thread_holds_the_blas_lock_can_fit():
    code = """
import os, signal, threading, time, mdcp
from mdcp import threads
rows, holding = mdcp.datasets.make_gaussian_regression(200, 3), threading.Event()
def hold():
    with threads.serial_blas._lock:
        holding.set()
        time.sleep(0.3)
threading.Thread(target=hold).start()
holding.wait()
if (child := os.fork()) == 0:
    signal.alarm(30)
    mdcp.regress("y ~ .", rows).predict(rows)
    os._exit(0)
print(os.waitpid(child, 0)[1])
"""
    assert run(code) == "0"
