// The HTML page in headless Chromium, and the other exports against their readers. NTSIM_BUILD names the build folder.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after, test } from 'node:test';
import { chromium } from 'playwright-core';

const build = process.env.NTSIM_BUILD;
const folder = mkdtempSync(`${tmpdir()}/ntsim-viewer-`);
const browser = await chromium.launch({ executablePath: execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim() });

process.chdir(folder);
after(async () => {
    await browser.close();
    rmSync(folder, { recursive: true });
});

const ntsim = (...words) => spawnSync(`${build}/ntsim`, words, { encoding: 'utf8', maxBuffer: 1 << 28 });
const show = (format) => ntsim('show', 'run.trace', '--format', format).stdout;
const events = () => show('jsonl').trim().split('\n').map((line) => JSON.parse(line));

function run(status, ...words) {
    assert.equal(ntsim('run', ...words, '-o', 'run.trace').status, status);
}

// Any error in the page, and any request for more than the page, fails the test.
async function open(context) {
    const page = await browser.newPage({ viewport: { width: 1200, height: 520 } });
    const trouble = [];
    page.on('pageerror', (error) => trouble.push(error));
    page.on('request', (request) => request.url().endsWith('/run.html') || trouble.push(request.url()));
    context.after(() => assert.deepEqual(trouble, []));
    assert.equal(ntsim('show', 'run.trace', '--format', 'html', '-o', 'run.html').status, 0);
    await page.goto(`file://${folder}/run.html`);
    return page;
}

const column = (page, number) => page.locator(`td:nth-child(${number})`).allTextContents();
const picture = (page) => page.locator('canvas').evaluate((canvas) => canvas.toDataURL());

test('the table agrees with the summary, and sorts', async (context) => {
    run(0, `${build}/fixtures/demo.sys`, '--probe', 'fbt:demo:*');
    const page = await open(context);
    const [, calls, total, self] = show('summary').match(/(\d+) +([\d.]+) +([\d.]+) +demo!Fib\n/);
    await page.click('#functions');
    const cells = await page.locator('tr', { hasText: /demo!Fib$/ }).locator('td').allTextContents();
    const asMicroseconds = (text) => parseFloat(text) / (text.endsWith('ns') ? 1000 : 1);
    assert.deepEqual([cells[0], asMicroseconds(cells[1]), asMicroseconds(cells[2])], [calls, Number(total), Number(self)]);
    await page.click('th:last-child');
    const names = await column(page, 5);
    assert.deepEqual(names, [...names].sort());
    await page.click('th:last-child');
    assert.deepEqual(await column(page, 5), names.reverse());
});

test('search goes from match to match, and the timeline zooms', async (context) => {
    const page = await open(context);
    const entries = events().filter((event) => event.function === 'Fib' && event.kind === 'entry');
    const whole = await picture(page);
    await page.keyboard.press('w');
    assert.notEqual(await picture(page), whole);
    await page.keyboard.press('0');
    assert.equal(await picture(page), whole);
    await page.fill('#search', 'FIB');
    assert.equal(await page.textContent('#found'), `${entries.length} found`);
    for (const entry of entries.slice(0, 3)) {
        await page.press('#search', 'Enter');
        assert.ok((await page.textContent('#detail')).startsWith(`demo!Fib at ${(entry.ts / 1000).toFixed(3)} µs`));
    }
    await page.click('#flames');
    await page.hover('canvas', { position: { x: 600, y: 27 } });
    assert.match(await page.textContent('#detail'), /^System \(4\): /);
});

test('requests and CPUs have their lanes', async (context) => {
    run(0, `${build}/fixtures/system/timeline.yaml`, '--arch', 'x64');
    const page = await open(context);
    await page.fill('#search', 'disk:read');
    await page.click('#cpus');
    await page.press('#search', 'Enter');
    assert.match(await page.textContent('#detail'), /^disk:read at .*, a request$/);
    await page.fill('#search', 'ntsim-controller');
    await page.press('#search', 'Enter');
    assert.match(await page.textContent('#detail'), /^thread \d+, ntsim-controller.exe/);
});

test('a crash opens at its post-mortem, and names stay text', async (context) => {
    const name = '<!--<script><img src=x onerror=alert(1)>";';
    copyFileSync(`${build}/fixtures/demo.sys`, `${name}.sys`);
    run(4, `${name}.sys`, '--unsafe-thunk', '-p', 'fbt:<*:*', '-p', 'fbt:nt:MmAccessFault', '-p', 'fbt:nt:KiDoubleFault');
    let page = await open(context);
    assert.match(await page.locator('#postmortem').innerText(), /^Triple fault[^]*\n *double fault at/);
    run(0, `${name}.sys`, '-p', 'fbt:<*:*');
    page = await open(context);
    assert.ok((await column(page, 5)).includes(`${name}!DriverEntry`));
    assert.equal(await page.locator('img').count(), 0);
    assert.ok(JSON.parse(show('perfetto')).traceEvents.some((event) => event.name === `${name}!DriverEntry`));
    assert.equal(show('folded').split('\n')[0].split(';').length, 2);
});

// It counts the work, since a time would depend on the host.
test('a frame of a million events draws no more boxes than it has pixels across', async (context) => {
    writeFileSync('long.yaml', `drivers: ${build}/fixtures/probes/cost.sys\nprobes: fbt:cost:add\n` +
        'steps: [open: \\Device\\cost, write: {data: {text: call 500000}}]');
    run(0, 'long.yaml');
    const page = await open(context);
    assert.match(await page.textContent('#summary'), /500000 calls/);
    await page.evaluate(() => {
        globalThis.boxes = 0;
        CanvasRenderingContext2D.prototype.fillRect = () => globalThis.boxes++;
    });
    await page.keyboard.press('w');
    const boxes = await page.evaluate(() => globalThis.boxes);
    assert.ok(boxes > 100 && boxes < 1200, String(boxes));
});

test('folded stacks add up to the time in calls', () => {
    run(0, `${build}/fixtures/demo.sys`, '--probe', 'fbt:demo:DriverEntry', '--probe', 'fbt:demo:Fib');
    const [entry, end] = events().filter((event) => event.function === 'DriverEntry');
    const lines = show('folded').split('\n').filter((line) => line.includes('DriverEntry'));
    assert.ok(lines.some((line) => line.startsWith('System (4);demo!DriverEntry;demo!Fib;demo!Fib ')));
    assert.equal(lines.reduce((sum, line) => sum + Number(line.split(' ').pop()), 0), end.ts - entry.ts);
});

test("Chrome's trace engine nests the Perfetto export as the calls were", async () => {
    const { treify } = await import('@paulirish/trace_engine/models/trace/helpers/TreeHelpers.js');
    const { sortTraceEventsInPlace } = await import('@paulirish/trace_engine/models/trace/helpers/Trace.js');
    const calls = JSON.parse(show('perfetto')).traceEvents.filter((event) => event.ph === 'X');
    const outline = (node) => `${node.entry.name.split('!')[1]}(${node.children.map(outline).join('')})`;
    sortTraceEventsInPlace(calls);
    assert.equal([...treify(calls).tree.roots].map(outline).join(''),
        events().map((event) => (event.kind === 'entry' ? `${event.function}(` : ')')).join(''));
});
