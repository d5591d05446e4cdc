sinter_pytest(benchmarks)
