<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testsuite name="suite" time="0.003995" disabled="0" errors="0" tests="1" failures="0" skipped="0" timestamp="2026-12-25T09:44:12.678Z" hostname="host">
		<testcase name="ok" time="0.001199" classname="suite" file="/project/a_suitehook.mjs"/>
	</testsuite>
	<!-- tests 1 -->
	<!-- suites 1 -->
	<!-- pass 1 -->
	<!-- fail 0 -->
	<!-- cancelled 0 -->
	<!-- skipped 0 -->
	<!-- todo 0 -->
	<!-- duration_ms 126.977014 -->
</testsuites>
