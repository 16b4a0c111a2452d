from benchmarks.studies import error_rates, genetic, lee, multiresponse, shapes, sparse
from benchmarks.studies.runner import run

run([part for study in (lee, multiresponse, sparse, genetic, error_rates, shapes) for part in study.PARTS])
