<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="3" failures="2" errors="0" time="0.746149">
	<testsuite tests="3" failures="2" time="0.008000" name="shop/fail" timestamp="2026-12-25T05:26:49Z">
		<testcase classname="shop/fail" name="TestTotal/tax" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestTotal/tax&#xA;    a_test.go:1: got 6, want 5&#xA;--- FAIL: TestTotal/tax (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="shop/fail" name="TestTotal" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestTotal&#xA;--- FAIL: TestTotal (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="shop/fail" name="TestAdds" time="0.000000"></testcase>
	</testsuite>
</testsuites>
