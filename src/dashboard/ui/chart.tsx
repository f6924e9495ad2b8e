import { type KeyboardEvent, type ReactNode, useState } from "react";
import type { Tone } from "./surfaces.tsx";
import { formatWithin } from "./time.tsx";

export interface Series<Point> {
  name: string;
  tone: Tone;
  /** Null leaves a gap. */
  value(point: Point): number | null;
}

interface ChartProps<Point> {
  label: string;
  /** Bars are stacked. */
  shape: "bars" | "lines";
  points: Point[];
  series: Series<Point>[];
  format(value: number): string;
  /** Underlines some of the points. */
  mark?: { name: string; applies(point: Point): boolean };
}

/** The least round number from `value` up whose half is round too. */
function axisTop(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 2)));
  const steps = unit === 1 ? [2, 4, 6, 8] : [1, 2, 3, 4, 6, 8];
  return unit * (steps.find((step) => step * unit >= value) ?? 10);
}

function line(values: (number | null)[], top: number): string {
  const commands = values.map((value, index) => {
    if (value === null) return "";
    const place = `${index + 0.5} ${1 - value / top}`;
    // A line of no length draws a dot, which is all there is to see of a lone point.
    return typeof values[index - 1] === "number" ? `L${place}` : `M${place}h0`;
  });
  return commands.join("");
}

export function Chart<Point extends { start: string }>(props: ChartProps<Point>): ReactNode {
  const { label, shape, points, series, format, mark } = props;
  const [picked, setPicked] = useState<number>();
  const heights = points.map((point) => {
    const values = series.map(({ value }) => value(point) ?? 0);
    return shape === "bars" ? values.reduce((sum, value) => sum + value) : Math.max(...values);
  });
  const top = axisTop(Math.max(...heights));
  const last = points.length - 1;
  const startOf = (index: number): number => Date.parse(points[index]?.start ?? "");
  const timeOf = (index: number): string => formatWithin(startOf(index), startOf(last) - startOf(0));
  const reading = ({ value }: Series<Point>, index: number): string => {
    const amount = value(points[index] as Point);
    return amount === null ? "none" : format(amount);
  };

  function onKeyDown(event: KeyboardEvent): void {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) setPicked(Math.max(0, Math.min(last, (picked ?? last) + step)));
  }

  const current = Math.min(picked ?? last, last);
  const side =
    current < last / 2
      ? { left: `${((current + 1.5) / points.length) * 100}%` }
      : { right: `${((last - current + 1.5) / points.length) * 100}%` };
  return (
    <div className="chart">
      <ul className="row legend">
        {series.map(({ name, tone }) => (
          <li key={name}>
            <i className="dot" data-tone={tone} />
            {name}
          </li>
        ))}
        {mark && (
          <li>
            <i className="underline" />
            {mark.name}
          </li>
        )}
      </ul>
      <div className="y-axis" aria-hidden="true">
        <span>{format(top)}</span>
        <span>{format(top / 2)}</span>
        <span>0</span>
      </div>
      <div
        className="plot"
        role="slider"
        tabIndex={0}
        aria-label={label}
        aria-valuemin={0}
        aria-valuemax={last}
        aria-valuenow={current}
        aria-valuetext={`${timeOf(current)}: ${series.map((one) => `${one.name} ${reading(one, current)}`).join(", ")}`}
        onKeyDown={onKeyDown}
        onFocus={() => setPicked(current)}
        onBlur={() => setPicked(undefined)}
        onPointerLeave={() => setPicked(undefined)}
      >
        {points.map((point, index) => (
          <div
            key={point.start}
            className="column"
            data-picked={index === picked}
            data-marked={mark?.applies(point)}
            onPointerEnter={() => setPicked(index)}
          >
            {shape === "bars" &&
              series.map(({ name, tone, value }) => {
                const amount = value(point);
                return amount ? (
                  <i key={name} data-tone={tone} style={{ height: `max(2px, ${(amount / top) * 100}%)` }} />
                ) : null;
              })}
          </div>
        ))}
        {shape === "lines" && (
          <svg viewBox={`0 0 ${points.length} 1`} preserveAspectRatio="none" aria-hidden="true">
            {series.map(({ name, tone, value }) => (
              <path key={name} data-tone={tone} d={line(points.map(value), top)} />
            ))}
          </svg>
        )}
        {picked !== undefined && (
          <div className="tip" style={side}>
            <span className="muted">{timeOf(current)}</span>
            {series.map((one) => (
              <div key={one.name} className="row">
                <i className="dot" data-tone={one.tone} />
                {one.name}
                <b>{reading(one, current)}</b>
              </div>
            ))}
          </div>
        )}
      </div>
      <div className="x-axis" aria-hidden="true">
        <span>{timeOf(0)}</span>
        <span>{timeOf(Math.round(points.length / 2))}</span>
        <span>now</span>
      </div>
    </div>
  );
}

/** A bar filled with `parts`, each a fraction of the whole. The text beside it says the same. */
export function Meter({ parts }: { parts: Partial<Record<Tone, number>> }): ReactNode {
  return (
    <div className="meter" aria-hidden="true">
      {Object.entries(parts).map(([tone, part]) => (
        <i key={tone} data-tone={tone} style={{ width: `${Math.min(1, part) * 100}%` }} />
      ))}
    </div>
  );
}
