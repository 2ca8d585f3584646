<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testcase name="ok" time="0.001897" classname="test" file="/project/a_skipfail.mjs"/>
	<testcase name="sk" time="0.000534" classname="test" file="/project/a_skipfail.mjs" failure="x">
		<skipped type="skipped" message="true"/>
		<failure type="testCodeFailure" message="x">
[Error [ERR_TEST_FAILURE]: x] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: x
}
		</failure>
	</testcase>
	<!-- tests 2 -->
	<!-- suites 0 -->
	<!-- pass 1 -->
	<!-- fail 0 -->
	<!-- cancelled 0 -->
	<!-- skipped 1 -->
	<!-- todo 0 -->
	<!-- duration_ms 125.180912 -->
</testsuites>
