<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testcase name="ok" time="0.001904" classname="test" file="/project/a_todoparent.mjs"/>
	<testsuite name="later" time="0.001367" disabled="0" errors="0" tests="1" failures="1" skipped="1" timestamp="2026-12-25T09:44:15.063Z" hostname="host">
		<testcase name="child" time="0.000517" classname="later" file="/project/a_todoparent.mjs" failure="x">
			<skipped type="todo" message="true"/>
			<failure type="testCodeFailure" message="x">
Error [ERR_TEST_FAILURE]: x
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: x
}
			</failure>
		</testcase>
	</testsuite>
	<testsuite name="s" time="0.000923" disabled="0" errors="0" tests="1" failures="1" skipped="1" timestamp="2026-12-25T09:44:15.066Z" hostname="host">
		<testcase name="c" time="0.000301" classname="s" file="/project/a_todoparent.mjs" failure="y">
			<skipped type="todo" message="true"/>
			<failure type="testCodeFailure" message="y">
Error [ERR_TEST_FAILURE]: y
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: y
}
			</failure>
		</testcase>
	</testsuite>
	<!-- tests 4 -->
	<!-- suites 1 -->
	<!-- pass 1 -->
	<!-- fail 0 -->
	<!-- cancelled 0 -->
	<!-- skipped 0 -->
	<!-- todo 3 -->
	<!-- duration_ms 128.233636 -->
</testsuites>
