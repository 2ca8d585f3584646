<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="2" failures="1" errors="0" time="0.216140">
	<testsuite tests="0" failures="0" time="0.000000" name="" timestamp="2026-12-25T05:26:50Z">
	</testsuite>
	<testsuite tests="0" failures="0" time="0.000000" name="shop/broken" timestamp="2026-12-25T05:26:50Z">
		<testcase classname="" name="TestMain" time="0.000000">
			<failure message="Failed" type="">FAIL&#x9;shop/broken [build failed]&#xA;</failure>
		</testcase>
	</testsuite>
	<testsuite tests="2" failures="0" time="0.000000" name="shop/pass" timestamp="2026-12-25T05:26:50Z">
		<testcase classname="shop/pass" name="TestLater" time="0.000000">
			<skipped message="=== RUN   TestLater&#xA;    a_test.go:1: later&#xA;--- SKIP: TestLater (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="shop/pass" name="TestAdds" time="0.000000"></testcase>
	</testsuite>
</testsuites>
