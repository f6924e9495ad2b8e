import { type ReactNode, useRef, useState } from "react";

export const PAGE_SIZE = 25;

interface Column<Row> {
  name: string;
  /** In pixels. Columns without one share the rest. */
  width?: number;
  /** Where the cell goes on a phone, where each row is a small grid. */
  narrow: "left" | "right" | "full" | "hidden";
  cell(row: Row): ReactNode;
}

/** Rows stay put for this long after the mouse moves, so that a live update cannot swap the one being aimed at. */
const HOLD_MS = 1500;

interface TableProps<Row> {
  columns: (Column<Row> | false)[];
  rows: Row[];
}

export function Table<Row extends { id: string }>({ columns, rows }: TableProps<Row>): ReactNode {
  const [held, setHeld] = useState<Row[]>();
  const release = useRef(0);
  function hold(): void {
    setHeld(held ?? rows);
    clearTimeout(release.current);
    release.current = window.setTimeout(setHeld, HOLD_MS, undefined);
  }
  if (rows.length === 0) return null;
  const shown = columns.filter((column) => column !== false);
  return (
    <table onMouseMove={hold} onMouseLeave={() => setHeld(undefined)}>
      <thead>
        <tr>
          {shown.map(({ name, width }) => (
            <th key={name} scope="col" style={{ width }}>
              {name}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {(held ?? rows).map((row) => (
          <tr key={row.id}>
            {shown.map(({ name, narrow, cell }) => (
              <td key={name} data-narrow={narrow}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
