from benchmarks.studies import error_rates, genetic, lee, multiresponse, sparse
from benchmarks.studies.runner import run

run([part for study in (lee, multiresponse, sparse, genetic, error_rates) for part in study.PARTS])
