<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="(empty)"
	tests="4"
	failures="0"
	disabled="1"
	skipped="2"
	hostname="host"
	time="0"
	timestamp="2026-12-25T09:44:15"
	>
	<testcase name="ok" classname="ok" time="0.00353516" status="run">
		<system-out></system-out>
	</testcase>
	<testcase name="skip" classname="skip" time="0.00247606" status="notrun">
		<skipped message="SKIP_RETURN_CODE=7"/>
		<system-out></system-out>
	</testcase>
	<testcase name="skipre" classname="skipre" time="0.00245152" status="notrun">
		<skipped message="SKIP_REGULAR_EXPRESSION_MATCHED"/>
		<system-out>SKIP
</system-out>
	</testcase>
	<testcase name="off" classname="off" time="0" status="disabled">
		<system-out>Disabled</system-out>
	</testcase>
</testsuite>
