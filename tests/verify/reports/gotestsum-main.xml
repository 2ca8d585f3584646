<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="1" failures="1" errors="0" time="0.938428">
	<testsuite tests="1" failures="0" time="0.007000" name="shop/main" timestamp="2026-12-25T05:26:50Z">
		<testcase classname="" name="TestMain" time="0.000000">
			<failure message="Failed" type="">PASS&#xA;leaked goroutine&#xA;FAIL&#x9;shop/main&#x9;0.006s&#xA;</failure>
		</testcase>
		<testcase classname="shop/main" name="TestAdds" time="0.000000"></testcase>
	</testsuite>
</testsuites>
