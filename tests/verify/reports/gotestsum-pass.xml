<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="2" failures="0" errors="0" time="37.032926">
	<testsuite tests="0" failures="0" time="0.000000" name="shop/none" timestamp="2026-12-25T05:26:12Z">
	</testsuite>
	<testsuite tests="2" failures="0" time="0.009000" name="shop/pass" timestamp="2026-12-25T05:26:12Z">
		<testcase classname="shop/pass" name="TestLater" time="0.000000">
			<skipped message="=== RUN   TestLater&#xA;    a_test.go:1: later&#xA;--- SKIP: TestLater (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="shop/pass" name="TestAdds" time="0.000000"></testcase>
	</testsuite>
</testsuites>
