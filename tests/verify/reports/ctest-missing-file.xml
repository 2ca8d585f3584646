<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="(empty)"
	tests="2"
	failures="0"
	disabled="0"
	skipped="1"
	hostname="host"
	time="0"
	timestamp="2026-12-25T09:44:15"
	>
	<testcase name="ok" classname="ok" time="0.00264562" status="run">
		<system-out></system-out>
	</testcase>
	<testcase name="needs" classname="needs" time="0" status="notrun">
		<skipped message="Required Files Missing"/>
		<system-out>Unable to find required file: nofile</system-out>
	</testcase>
</testsuite>
