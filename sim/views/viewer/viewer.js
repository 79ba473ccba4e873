// The page of `ntsim show --format html`. Text from the trace goes only to textContent and fillText.

/**
 * @typedef {[parent: number, probeOrProcess: number | string, calls: number, self: number]} Path
 * @typedef {{probes: string[], threads: string[], paths: Path[], arch: ?string, outcome: ?string,
 *            postmortem: ?string, dropped: number}} Facts
 * @typedef {{start: number, duration: number, name: string, kind: number}} Box
 * @typedef {{title: string, boxes: Box[]}} Row Its boxes are in order, and do not overlap.
 * @typedef {{rows: Row[], first: number, last: number, from: number, to: number, hasAxis: boolean}} Chart
 */

// As in spans.h and html.c.
const [CALL, UNWOUND, , REQUEST, MOMENT, TURN] = [0, 1, 2, 3, 4, 5];
const RECORD_SIZE = 32;

const ROW_HEIGHT = 18;
const MOST_REQUEST_ROWS = 32;
const MOST_TABLE_ROWS = 2000;
const NOTES = ['', ', unwound by an exception', ', never returned', ', a request', '', ''];
const HELP = 'Wheel with Ctrl, or W and S: zoom. Drag, or A and D: pan. Click: zoom to a box. 0: all.';

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const main = /** @type {HTMLElement} */ (document.querySelector('main'));
const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector('canvas'));
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
const search = /** @type {HTMLInputElement} */ (element('search'));
/** @type {Facts} */
const facts = JSON.parse(element('facts').textContent ?? '');

/** @param {number} time in nanoseconds */
function formatTime(time) {
    const scale = [1e9, 1e6, 1e3].findIndex((unit) => time >= unit);
    return scale < 0 ? `${Math.round(time)} ns` : `${(time / 1e3 ** (3 - scale)).toFixed(3)} ${['s', 'ms', 'µs'][scale]}`;
}

// ---- From the data to rows ----

/** @param {Row[]} rows @param {boolean} hasAxis @returns {Chart} */
function makeChart(rows, hasAxis) {
    let [first, last] = [Infinity, -Infinity];
    for (const { boxes } of rows.filter((row) => row.boxes.length)) {
        first = Math.min(first, boxes[0].start);
        last = Math.max(last, endOf(boxes[boxes.length - 1]));
    }
    [first, last] = first > last ? [0, 1] : [first, Math.max(last, first + 1)];
    return { rows, first, last, from: first, to: last, hasAxis };
}

/** @param {Box} box */
function endOf(box) {
    return box.start + box.duration;
}

/** A title's row, and then those of its boxes. @param {string} title @param {Box[][]} levels @returns {Row[]} */
function makeLane(title, levels) {
    return [{ title, boxes: [] }, ...Array.from(levels, (boxes) => ({ title: '', boxes: boxes ?? [] }))];
}

/** Each goes into the first row that is free by then. @param {Box[]} requests */
function stackRequests(requests) {
    /** @type {Box[][]} */
    const levels = [];
    for (const box of requests.sort((a, b) => a.start - b.start)) {
        const free = levels.find((boxes) => endOf(boxes[boxes.length - 1]) <= box.start);
        if (free) {
            free.push(box);
        } else if (levels.length < MOST_REQUEST_ROWS) {
            levels.push([box]);
        }
    }
    return levels;
}

function readRecords() {
    const text = atob(element('records').textContent ?? '');
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) {
        bytes[i] = text.charCodeAt(i);
    }
    const data = new DataView(bytes.buffer);
    /** @type {{threads: Box[][][], cpus: Box[][], requests: Box[], all: Box[]}} */
    const read = { threads: facts.threads.map(() => []), cpus: [], requests: [], all: [] };
    for (let at = 0; at < bytes.length; at += RECORD_SIZE) {
        const [thread, probe, depth, kind] = [16, 20, 24, 28].map((offset) => data.getUint32(at + offset, true));
        const name = kind === TURN ? facts.threads[thread] : facts.probes[probe];
        const box = { start: data.getFloat64(at, true), duration: data.getFloat64(at + 8, true), name, kind };
        if (kind === TURN) {
            (read.cpus[probe] ??= []).push(box);
        } else {
            (kind === REQUEST ? read.requests : (read.threads[thread][depth] ??= [])).push(box);
            read.all.push(box);
        }
    }
    return read;
}

/** Each path's time with its callees'. */
function sumPaths() {
    const totals = facts.paths.map((path) => path[3]);
    for (let i = totals.length - 1; i >= 0; i--) {
        if (facts.paths[i][0] >= 0) {
            totals[facts.paths[i][0]] += totals[i];
        }
    }
    return totals;
}

/** @param {number[]} totals */
function makeFlames(totals) {
    /** @type {Box[][]} */
    const levels = [];
    const root = { depth: -1, next: 0 };
    /** @type {typeof root[]} */
    const places = [];
    facts.paths.forEach(([parent, subject], i) => {
        const above = places[parent] ?? root;
        const name = typeof subject === 'string' ? subject : facts.probes[subject];
        places.push({ depth: above.depth + 1, next: above.next });
        (levels[above.depth + 1] ??= []).push({ start: above.next, duration: totals[i], name, kind: CALL });
        above.next += totals[i];
    });
    return levels.map((boxes) => ({ title: '', boxes: boxes.sort((a, b) => a.start - b.start || a.duration - b.duration) }));
}

/** A recursive call's time counts once. @param {Box[]} boxes */
function makeTable(boxes) {
    /** @type {Map<string, [number, number, number, number, string]>} */
    const rows = new Map();
    for (const box of boxes) {
        const cells = rows.get(box.name) ?? [0, 0, 0, 0, box.name];
        rows.set(box.name, cells);
        cells[0]++;
        cells[1] += box.kind === REQUEST ? box.duration : 0;
        cells[3] = Math.max(cells[3], box.duration);
    }
    facts.paths.forEach(([parent, subject, , self], i) => {
        const cells = typeof subject === 'number' ? rows.get(facts.probes[subject]) : undefined;
        let above = parent;
        while (above >= 0 && facts.paths[above][1] !== subject) {
            above = facts.paths[above][0];
        }
        if (cells) {
            cells[1] += above < 0 ? totals[i] : 0;
            cells[2] += self;
        }
    });
    return [...rows.values()];
}

const records = readRecords();
const totals = sumPaths();
const table = makeTable(records.all);
const unwinds = records.all.filter((box) => box.kind === UNWOUND).map((box) => ({ ...box, start: endOf(box), duration: 0 }));
const markers = [
    ...(records.requests.length ? makeLane('I/O', stackRequests(records.requests)) : []),
    ...(unwinds.length ? makeLane('exceptions', [unwinds]) : []),
];
/** @type {Record<string, Chart | undefined>} */
const charts = {
    threads: makeChart([...markers, ...records.threads.flatMap((levels, i) => makeLane(facts.threads[i], levels))], true),
    cpus: makeChart([...markers, ...records.cpus.flatMap((turns, cpu) => makeLane(`CPU ${cpu}`, [turns]))], true),
    flames: makeChart(makeFlames(totals), false),
};

// ---- Drawing. A frame's work follows its pixels, and not the trace's length. ----

/** @type {Chart | undefined} */
let chart;
let order = { column: 2, sign: -1 };
let cursor = -Infinity; // where the last match starts
/** @type {Map<string, {colour: string, isMatch: boolean}>} */
const looks = new Map();

/** @param {string} name */
function lookOf(name) {
    let look = looks.get(name);
    if (!look) {
        const hue = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 7);
        const isMatch = name.toLowerCase().includes(search.value.toLowerCase());
        look = { colour: isMatch ? `hsl(${40 + (hue % 260)} 55% 74%)` : '#8884', isMatch };
        looks.set(name, look);
    }
    return look;
}

/** The index of the first that ends at `time` or later. @param {Box[]} boxes @param {number} time */
function seek(boxes, time, low = 0) {
    for (let high = boxes.length; low < high; ) {
        const middle = (low + high) >>> 1;
        [low, high] = endOf(boxes[middle]) < time ? [middle + 1, high] : [low, middle];
    }
    return low;
}

/** @param {Chart} chart @param {Box[]} boxes @param {number} y */
function drawRow({ from, to }, boxes, y) {
    const width = main.clientWidth;
    const scale = width / (to - from);
    for (let i = seek(boxes, from); i < boxes.length && boxes[i].start <= to; ) {
        const box = boxes[i];
        const left = Math.min(Math.max((box.start - from) * scale, 0), width - 2);
        const size = Math.max(Math.min((endOf(box) - from) * scale, width) - left, 2);
        pen.fillStyle = box.kind === UNWOUND ? '#e5534b' : lookOf(box.name).colour;
        pen.fillRect(left, y, size > 4 ? size - 1 : size, ROW_HEIGHT - 1);
        if (size > 24) {
            pen.fillStyle = '#111';
            pen.fillText(box.name.slice(0, (size - 6) / pen.measureText('m').width), left + 3, y + 13);
        }
        i = seek(boxes, from + (left + size) / scale, i + 1);
    }
}

/** @param {Chart} chart */
function drawAxis({ from, to }) {
    const step = Math.max(1, 10 ** Math.ceil(Math.log10(((to - from) * 100) / main.clientWidth)));
    const decimals = Math.max(0, 3 - Math.log10(step));
    pen.clearRect(0, 0, main.clientWidth, ROW_HEIGHT);
    for (let tick = Math.ceil(from / step); tick * step < to; tick++) {
        const x = ((tick * step - from) * main.clientWidth) / (to - from);
        pen.fillStyle = '#8883';
        pen.fillRect(x, 0, 1, main.clientHeight);
        pen.fillStyle = '#888';
        pen.fillText(`${((tick * step) / 1000).toFixed(decimals)} µs`, x + 3, 12);
    }
}

function draw() {
    if (!chart) {
        return;
    }
    const { clientWidth: width, clientHeight: height, scrollTop } = main;
    const ink = getComputedStyle(main).color;
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = '12px ui-monospace, monospace';
    for (let i = Math.floor(scrollTop / ROW_HEIGHT); i < chart.rows.length && i * ROW_HEIGHT < scrollTop + height; i++) {
        const y = (i + 1) * ROW_HEIGHT - scrollTop;
        pen.fillStyle = ink;
        pen.fillText(chart.rows[i].title, 4, y + 13);
        drawRow(chart, chart.rows[i].boxes, y);
    }
    if (chart.hasAxis) {
        drawAxis(chart);
    }
}

function fillTable() {
    const { column, sign } = order;
    const rows = table.filter((cells) => lookOf(cells[4]).isMatch);
    rows.sort((a, b) => sign * (Number(a[column] > b[column]) - Number(a[column] < b[column])));
    const body = /** @type {HTMLTableElement} */ (element('table')).tBodies[0];
    body.replaceChildren();
    for (const [calls, total, self, longest, name] of rows.slice(0, MOST_TABLE_ROWS)) {
        const row = body.insertRow();
        for (const text of [String(calls), ...[total, self, longest].map(formatTime), name]) {
            row.insertCell().textContent = text;
        }
        row.onclick = () => {
            search.value = name;
            applySearch();
            show('threads');
            goToMatch();
        };
    }
    document.querySelectorAll('th').forEach((head, i) => {
        head.ariaSort = i === column ? ['descending', '', 'ascending'][sign + 1] : null;
    });
}

// ---- What the user does ----

/** @param {string} name a button's id */
function show(name) {
    chart = charts[name];
    document.querySelectorAll('button').forEach((button) => (button.ariaPressed = String(button.id === name)));
    element('picture').hidden = !chart;
    element('picture').style.height = `${((chart?.rows.length ?? 0) + 1) * ROW_HEIGHT}px`;
    element('table').hidden = name !== 'functions';
    element('postmortem').hidden = name !== 'crash';
    element('detail').textContent = chart ? HELP : '';
    draw();
}

/** @param {number} from @param {number} to */
function moveTo(from, to) {
    if (chart) {
        const length = Math.min(Math.max(to - from, 10), chart.last - chart.first);
        chart.from = Math.min(Math.max(from, chart.first), chart.last - length);
        chart.to = chart.from + length;
        draw();
    }
}

/** @param {number} factor @param {number} pivot and @param {number} shift, as parts of the width */
function zoom(factor, pivot, shift) {
    const { from, to } = chart ?? { from: 0, to: 0 };
    const start = from + (to - from) * (pivot * (1 - factor) + shift);
    moveTo(start, start + (to - from) * factor);
}

/** @param {Box} box */
function describe(box) {
    const when = chart?.hasAxis ? ` at ${(box.start / 1000).toFixed(3)} µs` : '';
    element('detail').textContent = `${box.name}${when}${box.kind === MOMENT ? '' : `: ${formatTime(box.duration)}`}${NOTES[box.kind]}`;
}

/** @param {Box} box */
function focusOn(box) {
    const margin = box.duration / 10 || 500;
    moveTo(box.start - margin, endOf(box) + margin);
    describe(box);
}

/** @param {MouseEvent} event */
function boxAt({ offsetX, offsetY }) {
    const boxes = chart?.rows[Math.floor((offsetY + main.scrollTop) / ROW_HEIGHT) - 1]?.boxes ?? [];
    const perPixel = chart ? (chart.to - chart.from) / main.clientWidth : 0;
    const time = (chart?.from ?? 0) + offsetX * perPixel;
    const box = boxes[seek(boxes, time - 2 * perPixel)];
    return box && box.start <= time + perPixel ? box : undefined;
}

function applySearch() {
    looks.clear();
    cursor = -Infinity;
    const count = table.reduce((sum, cells) => sum + (lookOf(cells[4]).isMatch ? cells[0] : 0), 0);
    element('found').textContent = search.value ? `${count} found` : '';
    fillTable();
    draw();
}

function goToMatch() {
    let best;
    for (const [row, { boxes }] of (chart?.rows ?? []).entries()) {
        for (let i = seek(boxes, cursor); i < boxes.length && boxes[i].start < (best?.box.start ?? Infinity); i++) {
            best = boxes[i].start > cursor && lookOf(boxes[i].name).isMatch ? { box: boxes[i], row } : best;
        }
    }
    cursor = best?.box.start ?? -Infinity;
    if (best) {
        main.scrollTop = best.row * ROW_HEIGHT - main.clientHeight / 2;
        focusOn(best.box);
    }
}

let dragged = 0;

canvas.onpointerdown = () => (dragged = 0);
/** @param {PointerEvent} event */
canvas.onpointermove = (event) => {
    const box = boxAt(event);
    if (event.buttons) {
        dragged += Math.abs(event.movementX);
        zoom(1, 0, -event.movementX / main.clientWidth);
    } else if (box) {
        describe(box);
    }
};
/** @param {MouseEvent} event */
canvas.onclick = (event) => {
    const box = boxAt(event);
    if (box && dragged < 4) {
        focusOn(box);
    }
};
canvas.addEventListener('wheel', (event) => {
    if (event.ctrlKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
        event.preventDefault();
        zoom(event.ctrlKey ? 2 ** (event.deltaY / 200) : 1, event.offsetX / main.clientWidth, event.deltaX / main.clientWidth);
    }
}, { passive: false });
onkeydown = ({ key, target }) => {
    /** @type {Record<string, [number, number, number] | undefined>} */
    const moves = { w: [0.5, 0.5, 0], s: [2, 0.5, 0], a: [1, 0, -0.2], d: [1, 0, 0.2], 0: [1e15, 0.5, 0] };
    const move = moves[key];
    if (target === search && key === 'Enter') {
        goToMatch();
    } else if (target !== search && move) {
        zoom(...move);
    }
};
search.oninput = applySearch;
onresize = main.onscroll = draw;
document.querySelectorAll('button').forEach((button) => (button.onclick = () => show(button.id)));
document.querySelectorAll('th').forEach((head, column) => {
    head.onclick = () => {
        order = { column, sign: order.column === column ? -order.sign : column === 4 ? 1 : -1 };
        fillTable();
    };
});

element('postmortem').textContent = facts.postmortem;
element('crash').hidden = !facts.postmortem;
element('summary').textContent = [
    facts.arch, facts.outcome ?? 'cut short', `${records.all.length} calls and events`, facts.dropped && `${facts.dropped} dropped`,
].filter(Boolean).join(' · ');
fillTable();
show(facts.postmortem ? 'crash' : 'threads');
